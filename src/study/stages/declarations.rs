//! The first stage: every name that the study declares. No expression is read yet, but for the sizes of families.

use std::sync::Arc;

use crate::document::{
    Arrays, Constants, Document, Expanded, Files, Item, NamedColumns, Provenance, expand_families,
};
use crate::error::{Error, Result};
use crate::measurements::Fit;
use crate::precision::Precision;
use crate::study::scope::{MAX_COMPONENTS, Scope, StateNames, Symbols};
use crate::study::sections::controller::ControllerStates;
use crate::study::sections::system::{self, Robot};
use crate::study::sections::{fit, map, noise, table};

pub const SECTIONS: &[&str] = &["system", "define", "noise", "fit"];

pub struct Declarations {
    /// The study with its families expanded, its links' draws as parameters, and each column of its table in place of what it stated.
    pub root: Item,
    /// The parameters that gave the families' sizes.
    pub sizes: Vec<String>,
    pub robot: Option<Robot>,
    /// The columns of the ensemble's table.
    pub table: Arc<Vec<Vec<f64>>>,
    /// Only the first reading of a study has it.
    pub fit: Option<Arc<Fit>>,
    pub symbols: Symbols,
    /// The values that an index or a range can use, which exclude the columns of the table.
    constants: Constants,
    pub warnings: Vec<String>,
    /// The precision to read the study in, whatever it names.
    pub precision: Option<Precision>,
    /// The names that a linearisation moves. Each parameter and signal among them gets a shift.
    pub open: Vec<String>,
}

impl Declarations {
    pub fn read(written: &Item, arrays: Option<&Arrays>, files: &mut Files) -> Result<Self> {
        let mut stated_fit = None;
        let declarations = Self::with_table(written, files, |root, symbols, files| {
            let Some(section) = root.get("fit") else {
                return table::read(root, &symbols.state_names, arrays, files);
            };
            if arrays.is_some() {
                return Err(section.key_error(
                    "a fit has one trajectory for each recording, so it takes no arrays of inputs",
                ));
            }
            let (tabled, fit) = fit::read(root, symbols, files)?;
            stated_fit = Some(Arc::new(fit));
            Ok(tabled)
        })?;
        Ok(Self { fit: stated_fit, ..declarations })
    }

    /// The same declarations in a new graph. `tabled` is what an earlier reading made of the table, which can be long.
    pub fn again(written: &Item, tabled: table::Tabled, files: &mut Files) -> Result<Self> {
        Self::with_table(written, files, |_, _, _| Ok(tabled))
    }

    fn with_table(
        written: &Item,
        files: &mut Files,
        read_table: impl FnOnce(Item, &Symbols, &mut Files) -> Result<table::Tabled>,
    ) -> Result<Self> {
        let Expanded { mut root, sizes, .. } = expand_families(written.allow(&super::sections())?)?;
        let robot = read_robot(&mut root, files)?;
        fit::declare(&mut root)?;
        let symbols = Symbols::declare(&root, state_names(&root, robot.as_ref(), 0)?)?;
        let table::Tabled { root, columns, warnings } = read_table(root, &symbols, files)?;
        for item in root.section("parameters")? {
            if table::column_of(item).is_some() && sizes.contains(&item.name) {
                return Err(item.error("this sets the size of a family, so it cannot come from a table"));
            }
        }
        refuse_inherited_axes(&root)?;
        let constants = Constants::new(&root);
        Ok(Self {
            root,
            sizes,
            robot,
            table: columns,
            fit: None,
            symbols,
            constants,
            warnings,
            precision: None,
            open: Vec::new(),
        })
    }

    /// The same in a new graph, with states in which a controller's demands can wait for this many samples.
    pub fn with_delay(self, longest_delay: usize) -> Result<Self> {
        let names = state_names(&self.root, self.robot.as_ref(), longest_delay)?;
        Ok(Self { symbols: Symbols::declare(&self.root, names)?, ..self })
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope::new(&self.symbols, &self.constants)
    }
}

/// Marks in the document the inputs that these columns give, which are named as a table's are. Returns the name of
/// each column's entry, or `None` for a column that is skipped.
pub fn mark_columns(document: &mut Document, columns: &NamedColumns) -> Result<Vec<Option<String>>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let (expanded, names) = expanded_with_names(document)?;
    table::mark(document, &expanded, &names, columns)
}

/// Whether this is the exact name of a parameter or a start.
pub fn is_input(document: &Document, name: &str) -> Result<bool> {
    let (expanded, names) = expanded_with_names(document)?;
    table::is_input(&expanded, &names, name)
}

fn expanded_with_names(document: &Document) -> Result<(Item, StateNames)> {
    let mut expanded = expand_families(document.root.allow(&super::sections())?)?.root;
    // `Declarations::read` reads the arm's file again, and gives its warnings then.
    let robot = read_robot(&mut expanded, &mut document.files.clone())?;
    let symbols = Symbols::declare(&expanded, state_names(&expanded, robot.as_ref(), 0)?)?;
    Ok((expanded, symbols.state_names))
}

/// The study's arm, if it has one. What its links draw is added to the study's parameters.
fn read_robot(root: &mut Item, files: &mut Files) -> Result<Option<Robot>> {
    system::refuse_mixtures(root, system::table(root)?)?;
    let robot = Robot::read(system::table(root)?, files)?;
    if let Some(robot) = &robot {
        robot.declare_draws(root)?;
    }
    Ok(robot)
}

fn state_names(root: &Item, robot: Option<&Robot>, longest_delay: usize) -> Result<StateNames> {
    let table = system::table(root)?;
    map::refuse_flow_keys(root)?;
    let coordinates = system::coordinates(table, robot)?;
    let mut first_order = system::first_order_states(table)?;
    let of_controller = ControllerStates::read(root, longest_delay)?.all();
    let share = match of_controller.len() {
        0 => String::new(),
        count => format!(", of which the controller's integrals and demands are {count}"),
    };
    first_order.extend(of_controller);
    first_order.extend(noise::coloured_noises(root)?);
    let mut names = StateNames::new(coordinates, first_order, system::user_modes(table)?);
    names.is_iterated = map::is_stated(root);
    names.canonical_pairs = system::canonical_pairs(table);
    names.longest_delay = longest_delay;
    names.white_noises = noise::white_noises(root)?;
    match names.components.len() {
        0 if robot.is_some() => Err(table.error("the arm has no joint that is free to move")),
        0 => Err(table
            .error("expected `coordinates`, as in coordinates = [\"x\"], first-order `rates`, or a `map`")),
        n if n > MAX_COMPONENTS => {
            Err(table.error(format!("the state has {n} components{share}; the most is {MAX_COMPONENTS}")))
        }
        _ => Ok(names),
    }
}

/// A grid that is inherited unseen would multiply the ensemble by surprise.
fn refuse_inherited_axes(root: &Item) -> Result<()> {
    for item in root.section("parameters")? {
        if item.provenance == Provenance::Inherited && item.is_table() {
            let name = &item.name;
            let user = &root.source().name;
            let why = format!(
                "`{name}` varies in this study, so {user}, which uses it, must restate it in [parameters]"
            );
            return Err(Error::Input(item.describe_key(&why)));
        }
    }
    Ok(())
}
