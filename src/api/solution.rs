//! A run's results, in memory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::table::position;
use super::{Options, Study, Summary, Table, Value};
use crate::error::{Error, Result};
use crate::output;
use crate::report::Report;
use crate::run::InMemoryRun;

const NO_ORBITS: &str = "no orbits were sought: set `orbits.event` and `orbits.up_to`";
const NO_EQUILIBRIUM_BRANCHES: &str = "no equilibria were followed: set `equilibria.follow`";
const NO_FIT: &str = "nothing was fitted: add the section `fit`";
const NO_BRANCHES: &str = "no orbits were followed: set `orbits.follow`";

/// The format of a picture.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum ImageFormat {
    /// Pixels.
    Png,
    /// Lines and text, with maps and clouds as pixels.
    Svg,
    /// The same, for print.
    Pdf,
}

/// The results of a run.
///
/// ```
/// use lagrangia::{ImageFormat, Options, Study, Value};
///
/// let study = Study::builder()
///     .coordinates(["x"])
///     .lagrangian("x'^2/2 - x^2/2")
///     .initial("x", 1)
///     .until(10)
///     .event("centre", Value::table().with("crossing", "x").with("record", 5))
///     .set("output.save_every", 0.5)
///     .plot(Value::table().with("kind", "path").with("name", "swing").with("y", "x"));
/// let solution = study.build()?.run(&Options::default())?;
///
/// assert_eq!(solution.ends().labels("status")?, ["finished"]);
/// assert_eq!(solution.paths()?.rows(), 21);
/// assert!((solution.hits("centre")?.numbers("t")?[0] - std::f64::consts::FRAC_PI_2).abs() < 1e-3);
/// assert!(solution.draw("swing", ImageFormat::Png)?.starts_with(b"\x89PNG"));
/// # Ok::<(), lagrangia::Error>(())
/// ```
pub struct Solution {
    pub(super) run: InMemoryRun,
    /// Each is made when it is first asked for.
    tables: Vec<(output::Table, OnceLock<Table>)>,
    findings: Vec<(&'static str, Table)>,
    cells: OnceLock<Table>,
}

impl std::fmt::Debug for Solution {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Solution").field("ends", self.ends()).finish_non_exhaustive()
    }
}

impl Solution {
    pub(super) fn trusted(run: InMemoryRun) -> Result<Self> {
        run.provenance.require_agreement()?;
        let tables = run.plan.columns.tables(&run.plan.main.problem);
        let found = |name| Some((name, Table::of_finding(&run, run.provenance.finding(name)?)));
        let findings = run.plan.finding_names().into_iter().filter_map(found).collect();
        Ok(Self {
            tables: tables.into_iter().map(|table| (table, OnceLock::new())).collect(),
            cells: OnceLock::new(),
            findings,
            run,
        })
    }

    /// Loads a run folder. If parts are missing, the summary's warnings name them.
    pub fn open(folder: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::trusted(InMemoryRun::open(folder.as_ref(), options.request()?, &|share| options.tell(share))?)
    }

    /// With its study, its rows and all that its searches found, to send to another process or to keep in a cache.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.run.pack()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, and integrates nothing. Bytes that are damaged, or that another
    /// version wrote, are refused.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::trusted(InMemoryRun::unpack(bytes)?)
    }

    /// The study as it was run.
    pub fn study(&self) -> Study {
        Study(self.run.plan.study.clone())
    }

    /// The statistics, the check and the warnings.
    pub fn summary(&self) -> Summary {
        Summary(self.run.summary().clone())
    }

    /// How many trajectories failed. Their rows hold where they failed, which is no result.
    pub fn failures(&self) -> usize {
        self.run.rows.ends.status.iter().filter(|status| status.has_failed()).count()
    }

    fn table(&self, k: usize) -> &Table {
        let (table, made) = &self.tables[k];
        made.get_or_init(|| Table::new(&self.run, *table))
    }

    /// A row for each trajectory: its inputs, its status, where it ended, its events and its measures.
    pub fn ends(&self) -> &Table {
        self.table(0)
    }

    /// A row for each saved instant. The study must set `output.save_every` or `output.save_at`, unless this is a replay.
    pub fn paths(&self) -> Result<&Table> {
        let found = self.tables.iter().position(|(table, _)| *table == output::Table::Paths);
        found.map(|k| self.table(k)).ok_or_else(|| {
            Error::Input(
                "no paths were saved: set `output.save_every` or `output.save_at`, or replay one trajectory"
                    .to_owned(),
            )
        })
    }

    /// A row for each cell of the grid: its swept inputs, `count`, `failed`, and each other numeric column's `_mean`, `_sd`
    /// and `_error` over the samples. The study must set `output.cells`.
    pub fn cells(&self) -> Result<&Table> {
        if !self.run.plan.report.has_cells {
            return Err(Error::Input(
                "there are no cells: set `output.cells`, and run the whole study".to_owned(),
            ));
        }
        Ok(self.cells.get_or_init(|| Table::of_cells(&self.run)))
    }

    /// A row for each recorded hit of an event that has `record`.
    pub fn hits(&self, event: &str) -> Result<&Table> {
        let recorded = self.tables[1..].iter().filter(|(table, _)| *table != output::Table::Paths);
        let names = recorded.filter_map(|(table, _)| table.name(&self.run.plan.main.problem));
        Ok(self.table(1 + position("event with `record` named", event, names)?))
    }

    /// Trajectories that met the condition of `[rare]`, with the columns of [`ends`](Self::ends). The summary has its
    /// probability, as `rare.probability`.
    pub fn rare(&self) -> Result<&Table> {
        self.finding(Report::RARE, "no rare event was searched for: set `rare.when`")
    }

    /// A row for each periodic orbit that `[orbits]` found: its hits, its period, its state at one hit and its multipliers.
    pub fn orbits(&self) -> Result<&Table> {
        self.finding(Report::ORBITS, NO_ORBITS)
    }

    /// A row for each hit of each of those orbits.
    pub fn orbit_hits(&self) -> Result<&Table> {
        self.finding(Report::ORBIT_HITS, NO_ORBITS)
    }

    /// A row for each point of the branches along which `orbits.follow` continued them.
    pub fn branches(&self) -> Result<&Table> {
        self.finding(Report::BRANCHES, NO_BRANCHES)
    }

    /// A row for each bifurcation on those branches.
    pub fn bifurcations(&self) -> Result<&Table> {
        self.finding(Report::BIFURCATIONS, NO_BRANCHES)
    }

    /// A row for each attractor that `[attractors]` found: any swept parameters, `attractor`, `kind`, `period`, `fraction`,
    /// `fraction_error`, and a state on it.
    pub fn attractors(&self) -> Result<&Table> {
        let found = self.finding(Report::ATTRACTORS, "");
        let lack = "no attractors were searched for: set `attractors.after`, and run the whole study";
        found.map_err(|_| Error::Input(lack.to_owned()))
    }

    /// A row for each equilibrium that `[equilibria]` found: its state, its kind and its eigenvalues.
    pub fn equilibria(&self) -> Result<&Table> {
        self.finding(Report::EQUILIBRIA, "no equilibria were sought: add the section `equilibria`")
    }

    /// A row for each point of the branches along which they were followed.
    pub fn equilibrium_branches(&self) -> Result<&Table> {
        self.finding(Report::EQUILIBRIUM_BRANCHES, NO_EQUILIBRIUM_BRANCHES)
    }

    /// A row for each fold, Hopf point and branch point on those branches.
    pub fn equilibrium_bifurcations(&self) -> Result<&Table> {
        self.finding(Report::EQUILIBRIUM_BIFURCATIONS, NO_EQUILIBRIUM_BRANCHES)
    }

    /// A row for each point of the stable and unstable manifolds of saddle orbits.
    pub fn manifolds(&self) -> Result<&Table> {
        self.finding(Report::MANIFOLDS, "no manifolds of orbits were grown: set `orbits.manifolds`")
    }

    /// The same for saddle equilibria.
    pub fn equilibrium_manifolds(&self) -> Result<&Table> {
        self.finding(
            Report::EQUILIBRIUM_MANIFOLDS,
            "no manifolds of equilibria were grown: set `equilibria.manifolds`",
        )
    }

    /// A row for each unknown of `[fit]`, and for each start that it has estimated: `name`, `recording`, `value`, `error` and
    /// `widened_error`. If the fit has failed, the cells are empty, and the summary's warnings say why.
    pub fn fit(&self) -> Result<&Table> {
        self.finding(Report::FIT, NO_FIT)
    }

    /// A row for each observation of `[fit]`: `recording`, `column`, `t`, `observed`, `model` and `residual`.
    pub fn residuals(&self) -> Result<&Table> {
        self.finding(Report::RESIDUALS, NO_FIT)
    }

    /// A Monte Carlo study of the first recording, whose unknowns and starts are drawn as `[fit]` has found them.
    pub fn fitted(&self) -> Result<Study> {
        Ok(Study(Arc::new(self.run.plan.study.fitted()?)))
    }

    /// `lack` says why there may be no such table.
    fn finding(&self, name: &str, lack: &str) -> Result<&Table> {
        let found = self.findings.iter().find(|(known, _)| *known == name).map(|(_, table)| table);
        found.ok_or_else(|| Error::Input(format!("{lack}, and run the whole study or its first shard")))
    }

    /// The names of the study's plots.
    pub fn plots(&self) -> Vec<&str> {
        self.run.plan.report.plots.iter().map(|plot| plot.name.as_str()).collect()
    }

    /// Draws one of them. A plot of paths or of bands may first rerun a sample of the trajectories.
    pub fn draw(&self, plot: &str, format: ImageFormat) -> Result<Vec<u8>> {
        let format = match format {
            ImageFormat::Png => output::Format::Png,
            ImageFormat::Svg => output::Format::Svg,
            ImageFormat::Pdf => output::Format::Pdf,
        };
        self.run.draw(position("plot", plot, self.plots().into_iter())?, format)
    }

    /// What the Python package hands to matplotlib. Its form changes with the package.
    #[doc(hidden)]
    pub fn plot_data(&self, plot: &str) -> Result<(String, Vec<f64>)> {
        let data = self.run.plot_data(position("plot", plot, self.plots().into_iter())?)?;
        Ok((data.description, data.numbers))
    }

    /// The same results, with other plots in place of the study's.
    pub fn with_plots(&self, plots: impl IntoIterator<Item = Value>) -> Result<Self> {
        let inherit =
            |plot: Value| if self.run.plan.carries_study { plot } else { plot.with("carry_study", false) };
        let study =
            self.study().edit().set("plot", plots.into_iter().map(inherit).collect::<Value>()).build()?;
        Self::trusted(self.run.with_plots_of(&study.0)?)
    }

    /// The same results, with these keys set in the plot at this position among [`plots`](Self::plots). `None` removes one.
    pub fn with_changed_plot(
        &self,
        position: usize,
        keys: impl IntoIterator<Item = (String, Option<Value>)>,
    ) -> Result<Self> {
        let stated = &self.run.plan.study.recipe.study["plot"];
        let mut builder = self.study().edit();
        if position >= stated.as_array().map_or(usize::from(stated.is_object()), Vec::len) {
            return Err(Error::Input(
                "the study does not state this plot: describe it anew, with its `kind`".to_owned(),
            ));
        }
        let table = if stated.is_array() { format!("plot.{}", position + 1) } else { "plot".to_owned() };
        for (key, value) in keys {
            let key = format!("{table}.{key}");
            builder = match value {
                Some(value) => builder.set(&key, value),
                None => builder.unset(&key),
            };
        }
        Self::trusted(self.run.with_plots_of(&builder.build()?.0)?)
    }

    /// Writes a table, the summary or the plots, by the extension as in [`Study::run_to`], or a replay's `gif`.
    /// Returns the files written, since paths, hits and each plot get their own.
    pub fn save(&self, path: impl Into<PathBuf>) -> Result<Vec<PathBuf>> {
        self.run.save(path.into())
    }
}
