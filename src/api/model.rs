//! A study that is compiled once and run many times.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Array, Options, Solution, Study};
use crate::error::{Error, Result};
use crate::expr::normalize;
use crate::pilot::Coverage;
use crate::run::{Devices, InMemoryRun, Settled};
use crate::study::{self, Rows};

/// A study that runs again and again with new parameters, starts and signals, as an optimiser needs.
///
/// The first run with a list of names compiles the study with those as inputs, and is checked. Later runs with
/// that list only integrate, until their values are far from all earlier ones. The solver settings that the study
/// leaves out are then chosen again, and if they tighten, the study is compiled and checked anew.
///
/// ```
/// use lagrangia::{Options, Study};
///
/// let fall = Study::builder().coordinates(["y"]).lagrangian("y'^2/2 - g*y").parameter("g", 9.81).until(1);
/// let mut model = fall.build()?.compile(&Options::default())?;
/// for g in [1.62, 3.71, 9.81] {
///     let solution = model.run([("g", vec![g]), ("y", vec![10.0, 20.0])])?;
///     let heights = solution.ends().numbers("y")?;
///     assert!((heights[1] - (20.0 - g / 2.0)).abs() < 1e-4);
/// }
/// # Ok::<(), lagrangia::Error>(())
/// ```
pub struct Model {
    study: Study,
    options: Options,
    /// By the names of the columns.
    compiled: HashMap<Vec<String>, Compiled>,
}

struct Compiled {
    /// Settled, and with the rows of the latest run.
    study: Arc<study::Study>,
    devices: Devices,
    /// The rows that the settings are known to serve.
    coverage: Coverage,
}

impl std::fmt::Debug for Model {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Model").field("study", &self.study).finish_non_exhaustive()
    }
}

impl Model {
    pub(super) fn new(study: Study, options: Options) -> Result<Self> {
        options.request().map(|_| Self { study, options, compiled: HashMap::new() })
    }

    /// Runs with these as the rows of the ensemble's table. A column of one value serves every row.
    ///
    /// A signal that lists its `times` takes [a sequence for each row](Array::sequences).
    pub fn run(
        &mut self,
        columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Array>)>,
    ) -> Result<Solution> {
        self.solve(named(columns), false)
    }

    /// The same, and checks this run too.
    pub fn run_checked(
        &mut self,
        columns: impl IntoIterator<Item = (impl Into<String>, impl Into<Array>)>,
    ) -> Result<Solution> {
        self.solve(named(columns), true)
    }

    fn solve(&mut self, columns: Vec<(String, Array)>, insists: bool) -> Result<Solution> {
        let mut names: Vec<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        let rows = self.rows(columns)?;
        // A result table's column may have a signal's name, so the names alone do not tell two calls apart.
        names.extend(rows.signals.iter().map(|(name, _)| format!("signals.{name}")));
        let study = match self.compiled.get(&names) {
            Some(compiled) => compiled.study.with_rows(&self.study.0, rows)?,
            None => self.study.0.taking(rows)?,
        };
        // Whether labels hold depends on the very starts, so the range of the earlier rows vouches for nothing.
        let is_covered = |known: &Compiled| {
            study.report.attractors.is_none()
                && known.coverage.holds(&study.problem, study.left_out.precision)
        };
        // The engines are kept only after a sound run, so that a device that failed its check is checked again.
        let mut compiled = match self.compiled.remove(&names) {
            Some(known)
                if !(study.left_out.any() || study.problem.solver.method.is_stiff())
                    || is_covered(&known) =>
            {
                Compiled { study: Arc::new(study), ..known }
            }
            known => self.settle(study, known)?,
        };
        let progress = &|share| self.options.tell(share);
        let solution = Solution::trusted(InMemoryRun::integrate(
            &compiled.study,
            &mut compiled.devices,
            insists,
            progress,
        )?)?;
        self.compiled.insert(names, compiled);
        Ok(solution)
    }

    /// Tells the signals from the table's columns.
    fn rows(&self, arrays: Vec<(String, Array)>) -> Result<Rows> {
        let is_result_table = arrays.iter().any(|(name, _)| name == "status");
        let mut rows = Rows::default();
        for (name, array) in arrays {
            let signal = normalize(&name);
            let has_sequences = array.samples.is_some();
            if self.study.0.has_signal(&signal) && (has_sequences || !is_result_table) {
                if rows.signals.iter().any(|(known, _)| *known == signal) {
                    return Err(Error::Input(format!("`{name}` is given twice")));
                }
                let sequences = array.of_signal(&signal)?;
                rows.signals.push((signal, sequences));
            } else if has_sequences {
                return Err(Error::Input(format!(
                    "`{name}` has two dimensions, but the study has no signal of that name: \
                     a parameter or a start takes one value for each row"
                )));
            } else {
                rows.columns.push((name, array.values));
            }
        }
        Ok(rows)
    }

    /// Runs the pilot. Settings only ever tighten, so calls that alternate do not compile each time.
    fn settle(&self, study: study::Study, known: Option<Compiled>) -> Result<Compiled> {
        let options = &self.options;
        let request = options.request()?;
        let mut settled = Settled::by_pilot(&study, &request.device, &|share| options.tell(share))?;
        let mut coverage = Coverage::default();
        if let (Some(known), Some(old), Some(new)) = (known, &study.settings, &settled.study.settings) {
            coverage = known.coverage;
            let settings = old.covering(new);
            if settings == *old {
                coverage.add(&study.problem);
                return Ok(Compiled { study: Arc::new(study), devices: known.devices, coverage });
            }
            settled = Settled::as_recorded(&study, settings)?;
        }
        coverage.add(&study.problem);
        let (study, devices) = Devices::for_study(&request, settled)?;
        Ok(Compiled { study, devices, coverage })
    }
}

fn named(arrays: impl IntoIterator<Item = (impl Into<String>, impl Into<Array>)>) -> Vec<(String, Array)> {
    arrays.into_iter().map(|(name, array)| (name.into(), array.into())).collect()
}
