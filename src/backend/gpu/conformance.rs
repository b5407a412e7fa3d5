//! Tests a device's conversions and reductions against the host, which they must match to the bit.

use crate::accumulate::{CellRun, Cells, Counts, Sketch};
use crate::backend::gpu::{ExactOperations, Given, Gpu, GpuProgram};
use crate::error::Result;
use crate::kernel::conversion::{ConversionBuilder, Node, Operation};
use crate::kernel::{Builder, Kernel, Layout, Storage, Type};
use crate::precision::Precision;
use crate::sampling::{Indices, Span};

const EDGES: [f64; 16] = [
    0.0,
    5e-324,
    f64::MIN_POSITIVE,
    1e-45,
    7.006492321624085e-46,
    0.49999999999999994,
    0.5,
    1.0,
    1.0000000596046448,
    2.5,
    4503599627370495.5,
    9007199254740992.0,
    3.4028235677973366e38,
    f64::MAX,
    f64::INFINITY,
    f64::NAN,
];
const RANDOM_PAIRS: usize = 15_000;
/// Not a whole number of tiles, so that the last is short.
const REDUCED_ROWS: usize = 20_011;

/// A kernel with a real and an integer after its progress. It is never stepped.
fn holding_kernel(precision: Precision) -> Kernel {
    let b = Builder::new(precision);
    b.variable("real_field", Type::Real, Storage::Carried);
    b.variable("int_field", Type::Int, Storage::Carried);
    let end = b.procedure("end", "Ends at once.", || b.progress().set(Layout::ENDED));
    b.finish(vec![end])
}

fn holder(gpu: &Gpu, precision: Precision) -> Result<GpuProgram> {
    GpuProgram::new(gpu, &holding_kernel(precision), ExactOperations::SAFEST)
}

/// The WGSL that a run compiles beside its kernel, with all of a conversion's operations.
#[cfg(feature = "internals")]
pub fn support_shaders() -> Vec<String> {
    use super::wgsl::conversion::{Destination, Leaves, print};
    use super::wgsl::{Reduction, census, reduction};

    let b = ConversionBuilder::default();
    let conversion = b.finish(&[Node::Field(1), Node::Listed(0), Node::Digit(0)].map(|leaf| b.node(leaf)));
    let shape = super::buffers::Shape::new(&holding_kernel(Precision::F32x2));
    let leaves = Leaves { spans: 1, list_spans: vec![0] };
    let mut shaders = vec![census(), print(&conversion, &shape, &leaves, Destination::Fields)];
    shaders.extend([Reduction::Count, Reduction::Survey, Reduction::Sort, Reduction::Cells].map(reduction));
    shaders
}

/// Every pair of edge values with both signs; then any bits, neighbours, and numbers of few bits, whose results tie.
fn operands() -> [Vec<f64>; 2] {
    let edges: Vec<f64> = EDGES.into_iter().flat_map(|edge| [edge, -edge]).collect();
    let mut pairs: Vec<(f64, f64)> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    let mut random = fastrand::Rng::with_seed(0);
    for k in 0..RANDOM_PAIRS {
        let any = f64::from_bits(random.u64(..));
        let moderate = (random.f64() - 0.5) * 2f64.powi(random.i32(-160..140));
        let mut few_bits = || f64::from(random.i32(-(1 << 28)..1 << 28)) * 2f64.powi(random.i32(-40..10));
        pairs.push(match k % 5 {
            0 => (few_bits(), few_bits()),
            1 => (any, f64::from_bits(random.u64(..))),
            2 => (any, -f64::from_bits(any.to_bits() ^ random.u64(..) >> random.u32(8..64))),
            3 => (f64::from_bits(random.u64(..) >> random.u32(8..64)), moderate),
            _ => (moderate, moderate * (random.f64() - 0.5) * 2f64.powi(random.i32(-60..60))),
        });
    }
    let (a, b) = pairs.into_iter().unzip();
    [a, b]
}

fn first_difference(
    name: &str,
    got: &[f64],
    expected: impl Fn(usize) -> f64,
    operands: impl Fn(usize) -> String,
) -> Option<String> {
    let differs = |&row: &usize| {
        got[row].to_bits() != expected(row).to_bits() && !(got[row].is_nan() && expected(row).is_nan())
    };
    let row = (0..got.len()).find(differs)?;
    Some(format!("{name}({}) is {:e}, expected {:e}", operands(row), got[row], expected(row)))
}

/// Fills a batch whose lanes each have an entry in these lists. The first two lists become the holder's fields.
fn fill(program: &mut GpuProgram, lists: &[Vec<f64>]) -> Result<()> {
    let count = lists[0].len() as u64;
    let b = ConversionBuilder::default();
    let given = Given {
        indices: &(0..count).collect(),
        spans: &[Span { stride: 1, period: count }],
        list_spans: vec![0; lists.len()],
        entries: &lists.concat(),
    };
    program.fill(&b.finish(&[b.constant(0.0), b.node(Node::Listed(0)), b.node(Node::Listed(1))]), &given)
}

/// Every operation, and the way to a field and back.
pub fn arithmetic(gpu: &Gpu, precision: Precision) -> Result<Vec<String>> {
    let [x, y] = operands();
    let wholes: Vec<f64> = x.iter().map(|x| f64::from(x.to_bits().rotate_right(20) as i32)).collect();
    let mut program = holder(gpu, precision)?;
    fill(&mut program, &[x.clone(), wholes.clone(), y.clone()])?;
    let b = ConversionBuilder::default();
    let operands = [0, 2, 1].map(|list| b.node(Node::Listed(list)));
    let mut outputs = vec![b.node(Node::Field(1)), b.node(Node::Field(2))];
    outputs.extend(Operation::ALL.map(|operation| b.apply(operation, &operands[..operation.arity()])));
    let columns = program.convert(&b.finish(&outputs))?;
    let mut failures = Vec::new();
    failures.extend(first_difference(
        "a real field",
        &columns[0],
        |row| precision.round(x[row]),
        |row| format!("{:e}", x[row]),
    ));
    failures.extend(first_difference(
        "an integer field",
        &columns[1],
        |row| wholes[row],
        |row| wholes[row].to_string(),
    ));
    for (operation, got) in Operation::ALL.into_iter().zip(&columns[2..]) {
        let expected = |row: usize| operation.apply(x[row], y[row], wholes[row]);
        failures.extend(first_difference(&format!("{operation:?}"), got, expected, |row| {
            format!("{:e}, {:e}", x[row], y[row])
        }));
    }
    Ok(failures)
}

/// The digits of indices up to 10¹², and their entries in lists, over runs that cross a digit's end.
pub fn digits(gpu: &Gpu, precision: Precision) -> Result<Vec<String>> {
    let spans = [(1, 7), (3, 1 << 36), (100, 50), (5_000_000_000, 200), (1, 1 << 40)]
        .map(|(stride, period)| Span { stride, period });
    let mut indices = Indices::default();
    for run in [
        0..3,
        4990..5300,
        (1 << 32) - 70..(1 << 32) + 70,
        9_999_999_950..10_000_000_050,
        999_999_999_999..1_000_000_000_000,
    ] {
        indices.push(run);
    }
    let entries: Vec<f64> =
        spans.iter().flat_map(|span| span.digits(&indices).to_vec()).map(|digit| digit as f64).collect();
    let b = ConversionBuilder::default();
    let mut program = holder(gpu, precision)?;
    let given =
        Given { indices: &indices, spans: &spans, list_spans: (0..spans.len()).collect(), entries: &entries };
    program.fill(&b.finish(&[b.constant(0.0); 3]), &given)?;
    let outputs: Vec<_> =
        (0..spans.len()).flat_map(|k| [b.node(Node::Digit(k)), b.node(Node::Listed(k))]).collect();
    let all = indices.to_vec();
    let mut failures = Vec::new();
    for (k, got) in program.convert(&b.finish(&outputs))?.iter().enumerate() {
        let Span { stride, period } = spans[k / 2];
        let expected = |row: usize| (all[row] / stride % period) as f64;
        failures.extend(first_difference(["digit", "entry"][k % 2], got, expected, |row| {
            format!("{} / {stride} % {period}", all[row])
        }));
    }
    Ok(failures)
}

/// Counts, sketches and cells, of values that are smooth, scattered, whole, or of any size.
pub fn reductions(gpu: &Gpu, precision: Precision) -> Result<Vec<String>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut column = |value: &dyn Fn(usize, &mut fastrand::Rng) -> f64| -> Vec<f64> {
        (0..REDUCED_ROWS).map(|row| value(row, &mut random)).collect()
    };
    let classes = column(&|row, random| f64::from(if row < 9000 { 2 } else { random.u8(..16) }));
    let steps = column(&|_, random| random.u32(..1 << 31).into());
    let cells = column(&|row, _| (if row < 100 { row } else { row / 150 }) as f64);
    let scattered = column(&|_, random| (random.f64() - 0.4) * 2f64.powi(random.i32(-90..3)));
    let sketched = [
        column(&|row, _| 2f64.next_down() - 1e-15 * row as f64),
        column(&|_, random| random.f64() - 0.3),
        column(&|_, random| random.u8(..5).into()),
        column(&|row, random| if row % 3 == 0 { f64::NAN } else { f64::from_bits(random.u64(..)) }),
    ];
    let lists = [&[classes.clone(), steps.clone(), cells.clone(), scattered.clone()], &sketched[..]].concat();
    let mut program = holder(gpu, precision)?;
    fill(&mut program, &lists)?;
    let b = ConversionBuilder::default();
    let outputs = [0, 1, 2, 4, 5, 6, 7, 4, 5, 6, 7, 2, 0, 3].map(|list| b.node(Node::Listed(list)));
    let is_exact = [[true; 4], [false; 4]].concat();
    let reduced = program.reduce(&b.finish(&outputs), 0..REDUCED_ROWS, &is_exact)?;

    let mut failures = Vec::new();
    let mut counts = Counts::default();
    let mut expected_cells = Cells::default();
    for row in 0..REDUCED_ROWS {
        counts.add(classes[row] as usize, 1, row as u64);
        counts.steps += steps[row] as u128;
        counts.rejected += cells[row] as u128;
        expected_cells.add(&CellRun::One {
            cell: cells[row] as u32,
            class: classes[row] as u32,
            value: scattered[row],
        });
    }
    if reduced.counts != counts {
        failures.push(format!("the counts are {:?}, expected {counts:?}", reduced.counts));
    }
    for (k, octaves) in reduced.sketches.iter().enumerate() {
        let mut got = Sketch::new(is_exact[k]);
        let mut expected = got.clone();
        expected.extend(&sketched[k % sketched.len()]);
        for (survey, contents) in octaves {
            got.merge(survey, contents);
        }
        if got != expected {
            failures.push(format!(
                "sketch {k} differs: {:?}, expected {:?}",
                got.spread(),
                expected.spread()
            ));
        }
    }
    let mut got = Cells::default();
    for run in &reduced.cells[0] {
        got.add(run);
    }
    if let Some(cell) = (0..REDUCED_ROWS).find(|&cell| got.get(cell) != expected_cells.get(cell)) {
        failures.push(format!("cell {cell} is {:?}, expected {:?}", got.get(cell), expected_cells.get(cell)));
    }
    Ok(failures)
}
