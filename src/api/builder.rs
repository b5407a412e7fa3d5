//! A study from values, or one with some changes.

use std::path::PathBuf;
use std::sync::Arc;

use super::value::Content;
use super::{Study, Value};
use crate::document::{
    Arrays, Document, Family, Literal, NamedColumns, Origin, Override, families, key_parts,
};
use crate::error::{Error, Result};
use crate::expr::with_large_stack;
use crate::study::{self, GivenColumns};

#[derive(Clone, Debug)]
pub(super) enum Base {
    Empty,
    Named(PathBuf),
    Built(Study),
}

/// Collects a study's keys, which are those of a study file. Mistakes are reported by [`build`](Self::build).
///
/// [`set`](Self::set) reaches every key, and the other methods are short for the common ones.
///
/// ```
/// use lagrangia::{Study, Value};
///
/// let study = Study::builder()
///     .coordinates(["x"])
///     .lagrangian("m*x'^2/2 - k*x^2/2")
///     .parameter("m", 1.0)
///     .parameter("k", Value::normal(10.0, 1.0))
///     .initial("x", Value::values([0.5, 1.0]))
///     .set("ensemble.samples", 100)
///     .until(5.0)
///     .build()?;
/// assert_eq!(study.trajectories(), 200);
///
/// let mistake = study.edit().lagrangian("m*x'^2/2 - K*x^2/2").build().unwrap_err();
/// assert!(mistake.to_string().contains("`K`"));
/// # Ok::<(), lagrangia::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StudyBuilder {
    base: Base,
    /// `None` removes the key.
    changes: Vec<(String, Option<Value>)>,
    table: NamedColumns,
    plots: Vec<Value>,
    recordings: Vec<NamedColumns>,
}

impl StudyBuilder {
    pub(super) fn new(base: Base) -> Self {
        Self { base, changes: Vec::new(), table: Vec::new(), plots: Vec::new(), recordings: Vec::new() }
    }

    /// Starts from a study file or, if there is no such file, from the bundled study of that name.
    pub fn open(study: impl Into<PathBuf>) -> Self {
        Self::new(Base::Named(study.into()))
    }

    /// Sets a dotted key, such as `solver.method`. A parameter that is new to an existing study must be used.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.changes.push((key.to_owned(), Some(value.into())));
        self
    }

    /// Removes a dotted key.
    pub fn unset(mut self, key: &str) -> Self {
        self.changes.push((key.to_owned(), None));
        self
    }

    /// Names the generalized coordinates.
    pub fn coordinates(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("system.coordinates", Value::from_iter(names.into_iter().map(Into::<String>::into)))
    }

    /// Sets L, in which `x'` is the velocity of `x`.
    pub fn lagrangian(self, expression: &str) -> Self {
        self.set("system.lagrangian", expression)
    }

    /// Sets H, and names each coordinate's momentum.
    pub fn hamiltonian(self, expression: &str, momenta: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let momenta = Value::from_iter(momenta.into_iter().map(Into::<String>::into));
        self.set("system.hamiltonian", expression).set("system.momenta", momenta)
    }

    /// Sets the equations of motion, such as `x'' + x = 0`: one for each coordinate.
    pub fn equations(self, equations: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set("system.equations", Value::from_iter(equations.into_iter().map(Into::<String>::into)))
    }

    /// Gives a parameter a value, an axis, a distribution or rows.
    pub fn parameter(self, name: &str, value: impl Into<Value>) -> Self {
        self.set(&format!("parameters.{name}"), value)
    }

    /// Does the same for the start of a coordinate or a velocity, which is otherwise 0.
    pub fn initial(self, name: &str, value: impl Into<Value>) -> Self {
        self.set(&format!("initial.{name}"), value)
    }

    /// Adds a signal. Its `values` are a list, or [a sequence for each row](Value::sequences).
    pub fn signal(self, name: &str, times: impl Into<Value>, values: impl Into<Value>) -> Self {
        self.set(&format!("signals.{name}.times"), times).set(&format!("signals.{name}.values"), values)
    }

    /// Sets the time at which trajectories end.
    pub fn until(self, time: impl Into<Value>) -> Self {
        self.set("solver.until", time)
    }

    /// Adds an event: a [table](Value::table) with `when`, `crossing` or `every`.
    pub fn event(self, name: &str, event: Value) -> Self {
        self.set(&format!("events.{name}"), event)
    }

    /// Adds a result column: an expression's final value, or a table with `max`, `mean` or the like.
    pub fn measure(self, name: &str, measure: impl Into<Value>) -> Self {
        self.set(&format!("measure.{name}"), measure)
    }

    /// Adds a plot. The plots that a builder is given replace those of the study that it started from.
    pub fn plot(mut self, plot: Value) -> Self {
        self.plots.push(plot);
        self
    }

    /// Gives the ensemble's table as columns, each named after a parameter or a start, whose value it replaces.
    pub fn table(
        mut self,
        columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<f64>>)>,
    ) -> Self {
        self.table = pairs(columns);
        self
    }

    /// Adds a recording for `[fit]`, as columns that are named as a file's would be. NaN is a missing observation. The
    /// recordings that a builder is given replace `fit.data`.
    ///
    /// ```
    /// use lagrangia::{Options, Study};
    ///
    /// let times: Vec<f64> = (0..50).map(|k| 0.1 * f64::from(k)).collect();
    /// let heights = times.iter().map(|t| (2.0 * t).cos()).collect();
    /// let spring = Study::builder()
    ///     .coordinates(["x"])
    ///     .lagrangian("x'^2/2 - k*x^2/2")
    ///     .parameter("k", 1)
    ///     .recording([("t", times), ("height", heights)])
    ///     .set("fit.observe.height", "x")
    ///     .set("fit.unknown.k", [0.1, 100.0]);
    /// let solution = spring.build()?.run(&Options::default().device("cpu"))?;
    /// assert!((solution.fit()?.numbers("value")?[0] - 4.0).abs() < 1e-6);
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn recording(
        mut self,
        columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<f64>>)>,
    ) -> Self {
        self.recordings.push(pairs(columns));
        self
    }

    /// The [families](Study::families) that the study would have. Nothing is derived, and it need not be whole yet.
    pub fn families(self) -> Result<Vec<Family>> {
        let (base, overrides, _) = self.into_overrides()?;
        let declared = |origin: Origin, overrides: &[Override]| {
            with_large_stack(|| families(&Document::open(&origin, overrides)?.root))
        };
        match base {
            Base::Empty => {
                let (sections, rest) = new_sections(&overrides);
                declared(Origin::Built(sections), rest)
            }
            Base::Named(path) => declared(Origin::Opened(path), &overrides),
            Base::Built(study) => study.0.families(&overrides),
        }
    }

    /// Reads the files that the study names, and derives its equations.
    pub fn build(self) -> Result<Study> {
        let (base, overrides, given) = self.into_overrides()?;
        let study = match base {
            Base::Empty => {
                let (sections, rest) = new_sections(&overrides);
                study::Study::read(&Origin::Built(sections), rest, given)?
            }
            Base::Named(path) => study::Study::read(&Origin::Opened(path), &overrides, given)?,
            Base::Built(study) => study.0.changed(&overrides, given)?,
        };
        Ok(Study(Arc::new(study)))
    }

    fn into_overrides(mut self) -> Result<(Base, Vec<Override>, GivenColumns)> {
        if !self.plots.is_empty() {
            self.changes.push(("plot".to_owned(), Some(self.plots.into())));
        }
        let mut given = GivenColumns { marked: Vec::new(), table: self.table };
        let mut overrides = Vec::new();
        let mut stores = Vec::new();
        for (key, change) in self.changes {
            let Some(Value(content)) = change else {
                overrides.push(Override::Remove(key));
                continue;
            };
            let value = match (content, &key_parts(&key)[..]) {
                (Content::Rows(rows), [section, name]) if section == "parameters" || section == "initial" => {
                    given.marked.push((name.clone(), rows));
                    Arrays::mark()
                }
                (Content::Sequences(array), [section, name, last])
                    if section == "signals" && last == "values" && !name.contains('[') =>
                {
                    stores.push(array.of_signal(name)?.store(name));
                    Arrays::mark()
                }
                (content, _) => {
                    Value(content).literal().map_err(|why| Error::Input(format!("`{key}` {why}")))?
                }
            };
            overrides.push(Override::Put { key, value });
        }
        overrides.extend(study::given_recordings(&self.recordings)?);
        overrides.extend(stores);
        Ok((self.base, overrides, given))
    }
}

/// A new study's keys are its own, as a file's are. Returns its sections, and the changes from the first one that
/// needs a study to act on: a removal, or a key inside an array.
fn new_sections(changes: &[Override]) -> (Literal, &[Override]) {
    let mut sections = Literal::EMPTY_TABLE;
    for (position, change) in changes.iter().enumerate() {
        if let Override::Put { key, value } = change
            && let Some(entry) =
                key_parts(key).iter().try_fold(&mut sections, |table, name| table.entry(name))
        {
            *entry = value.clone();
        } else {
            return (sections, &changes[position..]);
        }
    }
    (sections, &[])
}

fn pairs(columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Vec<f64>>)>) -> NamedColumns {
    columns.into_iter().map(|(name, values)| (name.into(), values.into())).collect()
}
