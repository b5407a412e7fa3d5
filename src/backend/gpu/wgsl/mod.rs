//! Prints a kernel as a complete WGSL module that a person can read.

macro_rules! shader {
    ($path:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $path))
    };
}

mod body;
pub mod conversion;
mod expression;

use super::buffers::LANES_HEADER;
use super::names::Names;
use crate::kernel::{Field, Kernel, Layout, Storage, Type};
use crate::precision::Precision;
use body::FunctionPrinter;

pub const WORKGROUP_SIZE: usize = 64;

/// Which versions of the error-free operations an f32x2 kernel uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExactOperations {
    pub integer_sum: bool,
    pub integer_product: bool,
}

impl ExactOperations {
    /// Right on any device that follows WGSL's rules for integers.
    pub const SAFEST: Self = Self { integer_sum: true, integer_product: true };
    /// The fastest first.
    pub const ALL: [Self; 4] = [
        Self { integer_sum: false, integer_product: false },
        Self { integer_sum: false, integer_product: true },
        Self { integer_sum: true, integer_product: false },
        Self::SAFEST,
    ];
}

/// A pass over a batch's result columns.
#[derive(Clone, Copy)]
pub enum Reduction {
    Count,
    Survey,
    Fold,
    Refine,
    Sort,
    Cells,
}

impl Reduction {
    pub fn entry_point(self) -> &'static str {
        match self {
            Self::Count => "count_classes",
            Self::Survey => "survey",
            Self::Fold => "fold_copies",
            Self::Refine => "refine_extremes",
            Self::Sort => "sort_values",
            Self::Cells => "gather_cells",
        }
    }
}

pub fn reduction(reduction: Reduction) -> String {
    let pass = match reduction {
        Reduction::Count => shader!("reduce/counts.wgsl"),
        Reduction::Survey | Reduction::Fold | Reduction::Refine => shader!("reduce/survey.wgsl"),
        Reduction::Sort => shader!("reduce/sort.wgsl"),
        Reduction::Cells => shader!("reduce/cells.wgsl"),
    };
    [pass, shader!("reduce/common.wgsl"), shader!("convert/wide.wgsl")].join("\n")
}

pub fn census() -> String {
    format!(
        "const ENDED = {};\nconst LANES_HEADER = {LANES_HEADER}u;\n\n{}\n{}",
        Layout::ENDED,
        shader!("dispatch.wgsl"),
        shader!("census.wgsl")
    )
}

/// The buffers that hold the tables, and the function that writes to them.
fn tables(banks: usize) -> String {
    let mut text = String::new();
    for bank in 0..banks {
        text += &format!(
            "@group(0) @binding({}) var<storage, read_write> tables_{bank}: array<real>;\n",
            5 + bank
        );
    }
    text += "\nfn record(slot: i32, value: real) {\n";
    if banks == 1 {
        return text + "    tables_0[lane * TABLE_SIZE + u32(slot)] = value;\n}\n";
    }
    text += "    let place = lane % dispatch.bank_size * TABLE_SIZE + u32(slot);\n";
    for bank in 0..banks {
        text += &format!(
            "    if lane / dispatch.bank_size == {bank}u {{\n        tables_{bank}[place] = value;\n    }}\n"
        );
    }
    text + "}\n"
}

/// The hand-written part of the module.
fn prelude(kernel: &Kernel, exact: ExactOperations, banks: usize) -> String {
    let sum =
        if exact.integer_sum { shader!("exact/sum_integer.wgsl") } else { shader!("exact/sum_float.wgsl") };
    let product = match exact.integer_product {
        true => shader!("exact/product_integer.wgsl"),
        false => shader!("exact/product_fused.wgsl"),
    };
    let arithmetic = match kernel.precision {
        Precision::F32 => &[shader!("f32.wgsl")][..],
        Precision::F64 => &[shader!("f64.wgsl")],
        Precision::F32x2 => &[shader!("f32x2.wgsl"), sum, product],
    };
    let constants = format!(
        "const WORKGROUP_SIZE = {WORKGROUP_SIZE};\nconst ENDED = {};\nconst LANES_HEADER = {LANES_HEADER}u;\nconst TABLE_SIZE = {}u;\nconst REAL_ROWS = {}u;\n",
        Layout::ENDED,
        kernel.layout.table,
        kernel.layout.rows(Type::Real)
    );
    [&[constants.as_str(), shader!("dispatch.wgsl"), shader!("entry.wgsl"), &tables(banks)], arithmetic]
        .concat()
        .join("\n")
}

/// The names at the top level of the module.
struct Module<'k> {
    kernel: &'k Kernel,
    names: Names,
    /// Empty for local variables.
    variables: Vec<String>,
    /// Each function's name, and that of the struct it returns.
    functions: Vec<(String, String)>,
    /// The members of each of those structs.
    members: Vec<Vec<String>>,
}

fn type_name(ty: Type) -> &'static str {
    match ty {
        Type::Real => "real",
        Type::Int => "i32",
        Type::Bool => "bool",
    }
}

fn capitalised(snake_case: &str) -> String {
    let word = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    snake_case.split('_').map(word).collect()
}

pub fn print(kernel: &Kernel, exact: ExactOperations) -> String {
    print_with_banks(kernel, exact, 1)
}

/// With the tables shared among this many buffers.
pub fn print_with_banks(kernel: &Kernel, exact: ExactOperations, banks: usize) -> String {
    let kernel = &crate::kernel::arranged_for_shaders(kernel);
    let prelude = prelude(kernel, exact, banks);
    let mut names = Names::new(&format!("{prelude}fn advance"));
    let functions = kernel
        .functions
        .iter()
        .map(|f| (names.unique(&f.name), names.unique(&capitalised(&f.name))))
        .collect();
    let shared =
        kernel.variables.iter().map(|v| (v.storage != Storage::Local).then(|| names.unique(&v.name)));
    let variables: Vec<String> = shared.map(Option::unwrap_or_default).collect();
    let members = kernel.functions.iter().map(|function| {
        let mut names = Names::new("");
        function.results.iter().map(|(name, _)| names.unique(name)).collect()
    });
    let module = Module { kernel, names, variables, functions, members: members.collect() };

    let mut text = format!("// Generated by lagrangia, in {}.\n", kernel.precision.name());
    if kernel.precision == Precision::F64 {
        text += "enable wgpu_f64;\n";
    }
    text += "\n// What one trajectory holds during a dispatch.\n";
    for (variable, name) in
        kernel.variables.iter().zip(&module.variables).filter(|(_, name)| !name.is_empty())
    {
        text += &format!("var<private> {name}: {};\n", type_name(variable.ty));
    }
    for index in (0..kernel.functions.len()).filter(|&index| module.is_printed(index)) {
        text += &FunctionPrinter::new(&module, index).print();
    }
    text + &module.advance() + "\n" + &prelude
}

impl Module<'_> {
    fn is_printed(&self, function: usize) -> bool {
        let function = &self.kernel.functions[function];
        !function.body.is_empty() || !function.results.is_empty()
    }

    fn advance(&self) -> String {
        let place = |field: &Field, disguise: &str| {
            let buffer = if field.ty == Type::Real { "reals" } else { "ints" };
            (&self.variables[field.variable.0], format!("{buffer}[cell({}u{disguise})]", field.row))
        };
        let fields = &self.kernel.layout.fields;
        let loads =
            fields.iter().map(|field| place(field, "")).map(|(name, cell)| format!("    {name} = {cell};\n"));
        let phases = self.kernel.phases.iter().filter(|phase| self.is_printed(phase.0));
        let calls = phases.map(|phase| format!("    {}();\n", self.functions[phase.0].0));
        // A compiler that saw the loads' addresses again would keep each in a register all through the loop.
        let carried = fields.iter().filter(|field| field.is_carried).map(|field| place(field, " | zero"));
        let stores = carried.map(|(name, cell)| format!("    {cell} = {name};\n"));
        format!("\nfn advance() {{\n{}}}\n", loads.chain(calls).chain(stores).collect::<String>())
    }
}
