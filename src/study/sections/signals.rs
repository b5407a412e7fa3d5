//! `[signals]`: recorded values or waypoints, as functions of time or of any other argument.

use super::batches::{self, BatchedSignal};
use super::inputs::InputValues;
use super::recordings;
use super::timed_file::{
    self, CLOCK_KEYS, Purpose, Selection, TimedColumns, disorder, epoch_of, must_increase,
};
use crate::document::{ARRAY_MARK, Files, Item, Value};
use crate::error::Result;
use crate::expr::{Expr, Interpolation};
use crate::problem::Recording;
use crate::study::defaults;
use crate::study::scope::{Scope, Signal, Signals};

const KEYS: [&str; 8] = ["file", "time", "column", "origin", "time_unit", "times", "values", "interpolation"];
const INTERPOLATIONS: [(&str, Interpolation); 4] = [
    ("held", Interpolation::Held),
    ("linear", Interpolation::Linear),
    ("cubic", Interpolation::Cubic),
    ("cubic-from-rest", Interpolation::CubicFromRest),
];

/// The equations hold a signal's pieces for all recordings at once.
const MAX_RECORDINGS: usize = 32;

pub struct Samples {
    /// What the times count from. On a late clock that is about the first sample's time, and otherwise 0.
    pub epoch: f64,
    /// In ascending order.
    pub times: Vec<f64>,
    /// Empty if a program gave a sequence for each trajectory.
    pub values: Vec<f64>,
}

impl Samples {
    /// `table` is the signal's.
    fn recording(&self, table: &Item) -> Result<Recording> {
        let Self { epoch, times, .. } = self;
        let [first, .., last] = times[..] else {
            return Err(table.error("a signal needs at least two samples"));
        };
        // Two samples that nearly coincide must not make every step that short.
        let closest = times.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        let spacing = closest.max((last - first) / times.len() as f64 / 16.0);
        Ok(Recording { name: table.name.clone(), span: [epoch + first, epoch + last], spacing })
    }
}

pub struct ReadSignals {
    /// As expressions see them.
    pub signals: Signals,
    /// As the solver must know them.
    pub recordings: Vec<Recording>,
    /// Of each one's samples.
    pub values: Vec<(String, Vec<f64>)>,
    /// Those with a sequence for each row of the table, and the symbol for that row's number.
    pub batched: Vec<BatchedSignal>,
    pub row: Option<Expr>,
}

pub fn read(scope: Scope, root: &Item, files: &mut Files) -> Result<ReadSignals> {
    let mut signals = Signals::new();
    let mut recordings = Vec::new();
    let mut all_values = Vec::new();
    let mut batched: Vec<BatchedSignal> = Vec::new();
    let mut row = None;
    for table in root.section("signals")? {
        table.allow(&KEYS)?;
        let interpolation = table.choice_or("interpolation", &INTERPOLATIONS, defaults::INTERPOLATION)?;
        if let Some(fit) = root.get("fit")
            && recordings::holds_signal(fit, table, files)?
        {
            let (signal, recording) = from_recordings(scope, fit, table, interpolation, files)?;
            signals.insert(table.name.clone(), signal);
            recordings.push(recording);
            continue;
        }
        let given = table.exactly_one(&["file", "times"])?;
        let samples = if given.name == "times" {
            listed(scope.with_signals(&signals), table, given)?
        } else {
            recorded(scope, table, given, table, files)?
        };
        recordings.push(samples.recording(table)?);
        let Samples { epoch, times, values } = samples;
        let span = [times[0], times[times.len() - 1]];

        // `LateStart` keeps the digits of this difference.
        let time = scope.graph.sub(scope.state.time, scope.graph.number(epoch));
        let name = table.name.clone();
        let value = if let Some(mark) = marked_values(table) {
            let sequences = batches::stored(&name, mark, files)?;
            let row = *row.get_or_insert_with(|| scope.graph.symbol("row"));
            let offset = batched.iter().map(BatchedSignal::width).sum();
            let value = interpolation.through_row(scope.graph, &name, &times, row, offset, time);
            batched.push(BatchedSignal { name, interpolation, times: times.into(), sequences });
            value
        } else {
            let value = interpolation.through(scope.graph, &name, &times, &values, time);
            all_values.push((name, values));
            value
        };
        let parameters = parameters_in_samples(scope.with_signals(&signals), table)?;
        signals.insert(table.name.clone(), Signal::new(value, interpolation, parameters, epoch, span));
    }
    Ok(ReadSignals { signals, recordings, values: all_values, batched, row })
}

/// The parameters that a signal's listed samples use.
fn parameters_in_samples(scope: Scope, table: &Item) -> Result<Vec<Expr>> {
    let samples = formulas_in_samples(table).map(|item| scope.constant(item)).collect::<Result<Vec<_>>>()?;
    Ok(scope.graph.symbols_in(&samples))
}

fn formulas_in_samples(table: &Item) -> impl Iterator<Item = &Item> {
    // A long list of plain numbers is not made into items.
    let lists = [table.get("times"), table.get("values")].into_iter().flatten();
    let samples = lists.filter(|list| matches!(list.value, Value::Array(_))).flat_map(Item::one_or_many);
    samples.filter(|item| matches!(item.value, Value::Text(_)))
}

/// A signal's `values`, if they stand for a program's sequences.
fn marked_values(table: &Item) -> Option<&Item> {
    table.get("values").filter(|values| values.get(ARRAY_MARK).is_some())
}

fn listed(scope: Scope, table: &Item, time_list: &Item) -> Result<Samples> {
    table.allow(&["times", "values", "interpolation"])?;
    let value_list = table.require("values", "values = [0, 1]")?;
    let times = numbers(scope, time_list)?;
    let is_marked = marked_values(table).is_some();
    let values = if is_marked { Vec::new() } else { numbers(scope, value_list)? };
    if let Some(k) = disorder(&times) {
        return Err(time_list.array()?[k].error(must_increase(&times, k)));
    }
    if !is_marked && times.len() != values.len() {
        return Err(value_list.expected(&format!("a value for each of {} times", times.len())));
    }
    let epoch = epoch_of(&times);
    Ok(Samples { epoch, times: times.iter().map(|time| time - epoch).collect(), values })
}

fn numbers(scope: Scope, list: &Item) -> Result<Vec<f64>> {
    list.numbers(|item| {
        scope.known_value(scope.constant(item)?).ok_or_else(|| item.error("this cannot use a varied input"))
    })
}

/// A signal's samples are numbers before any input is shifted, so they would not follow one.
pub fn refuse_shifted_samples(scope: Scope, root: &Item, values: &InputValues) -> Result<()> {
    if values.shifts.is_empty() {
        return Ok(());
    }
    let g = scope.graph;
    for item in root.section("signals")?.iter().flat_map(formulas_in_samples) {
        let used = g.symbols_in(&[scope.constant(item)?]);
        let formulas: Vec<Expr> = used.iter().filter_map(|symbol| values.of.get(symbol).copied()).collect();
        if let Some((name, _)) = values.shifts.iter().find(|(_, shift)| g.depends_on(&formulas, &[*shift])) {
            return Err(item.error(format!(
                "a signal's samples are fixed numbers, so `{name}` cannot be differentiated by or moved while this \
                 uses it: list plain numbers, and multiply the signal by `{name}` where it is used"
            )));
        }
    }
    Ok(())
}

/// `clock` is the table that says how the file's times are read.
fn recorded(scope: Scope, table: &Item, file: &Item, clock: &Item, files: &mut Files) -> Result<Samples> {
    table.allow(&["file", "time", "column", "origin", "time_unit", "interpolation"])?;
    let column = table.get("column").cloned().unwrap_or(table.with_value(Value::Text(table.name.clone())));
    let selection = Selection { file, clock, columns: &[column], purpose: Purpose::Signal };
    let TimedColumns { epoch, times, mut columns } = timed_file::read(scope, &selection, files)?;
    Ok(Samples { epoch, times, values: columns.remove(0) })
}

/// A signal's samples in one of a fit's recordings. Its times are read as the fit's are, unless it says otherwise.
pub fn in_recording(
    scope: Scope,
    fit: &Item,
    table: &Item,
    file: &Item,
    files: &mut Files,
) -> Result<Samples> {
    let has_own_clock = CLOCK_KEYS.iter().any(|key| table.get(key).is_some());
    recorded(scope, table, file, if has_own_clock { table } else { fit }, files)
}

/// A signal that is a column of each recording, and so follows the parameter that numbers those.
fn from_recordings(
    scope: Scope,
    fit: &Item,
    table: &Item,
    interpolation: Interpolation,
    files: &mut Files,
) -> Result<(Signal, Recording)> {
    let g = scope.graph;
    let named = fit.list("data");
    if named.len() > MAX_RECORDINGS {
        return Err(table.error(format!("a signal can be a column of at most {MAX_RECORDINGS} recordings")));
    }
    let number = scope.number(&table.with_value(Value::Text(recordings::NUMBER.to_owned())))?;
    let mut joined: Option<(Expr, Recording)> = None;
    for (k, file) in named.iter().enumerate() {
        let samples = in_recording(scope, fit, table, file, files)?;
        let own = samples.recording(table)?;
        let time = g.sub(scope.state.time, g.number(samples.epoch));
        let value = interpolation.through(g, &table.name, &samples.times, &samples.values, time);
        joined = Some(match joined {
            None => (value, own),
            Some((earlier, all)) => {
                let span = [all.span[0].min(own.span[0]), all.span[1].max(own.span[1])];
                let recording = Recording { span, spacing: all.spacing.min(own.spacing), ..all };
                (g.select(g.less(number, g.number(k as f64 + 0.5)), earlier, value), recording)
            }
        });
    }
    let (value, recording) = joined.expect("a fit has a recording");
    Ok((Signal::new(value, interpolation, Vec::new(), 0.0, recording.span), recording))
}
