//! A study that has been read and found sound.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builder::Base;
use super::{Model, Options, Solution, StudyBuilder, Summary};
use crate::derive::{Format, StateSpace, derivation, state_space};
use crate::document::Family;
use crate::error::{Error, Result};
use crate::run::{self, Devices, InMemoryRun, Request, Settled};
use crate::study;

/// A system, an ensemble of its trajectories, and what to find out about them. Cloning it is cheap.
#[derive(Clone)]
pub struct Study(pub(super) Arc<study::Study>);

/// One dimension of an ensemble.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// An input's column; or `row` of the table, `sample`, or `design` for the rows that Sobol indices add.
    pub name: String,
    /// Its length.
    pub points: u64,
    /// The input at each point, for an axis of the grid.
    pub values: Option<Vec<f64>>,
}

impl std::fmt::Debug for Study {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Study").field(&self.to_toml()).finish()
    }
}

impl Study {
    /// Starts a study with nothing in it.
    pub fn builder() -> StudyBuilder {
        StudyBuilder::new(Base::Empty)
    }

    /// Reads a study file or, if there is no such file, the bundled study of that name.
    pub fn open(study: impl Into<PathBuf>) -> Result<Self> {
        StudyBuilder::open(study).build()
    }

    /// The study that a run folder stores, with its copies of the study's files. [`run_to`](Self::run_to) that folder
    /// finishes the run, even if those files are gone, or if this version refuses what an earlier one read.
    pub fn from_folder(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self(Arc::new(run::study_in(folder.as_ref())?)))
    }

    /// Starts another study from this one.
    pub fn edit(&self) -> StudyBuilder {
        StudyBuilder::new(Base::Built(self.clone()))
    }

    /// The size of the ensemble.
    pub fn trajectories(&self) -> u64 {
        self.0.problem.ensemble.trajectories()
    }

    /// The ensemble's dimensions. Results are in this order, with the last varying fastest.
    pub fn axes(&self) -> Vec<Axis> {
        let ensemble = &self.0.problem.ensemble;
        let swept = ensemble.axes.iter().map(|axis| Axis {
            name: axis.name.clone(),
            points: axis.points(),
            values: Some((0..axis.points()).map(|i| axis.value(i)).collect()),
        });
        let counted = [
            ("row", (!ensemble.table.is_empty()).then(|| ensemble.table_rows())),
            ("sample", ensemble.samples),
            ("design", Some(ensemble.design.rows()).filter(|&rows| rows > 1)),
        ];
        let counted =
            counted.map(|(name, points)| Some(Axis { name: name.to_owned(), points: points?, values: None }));
        swept.chain(counted.into_iter().flatten()).collect()
    }

    /// The names that it declares with a range, such as `x[1..N]`. Each member has a column of its own.
    ///
    /// ```
    /// let chain = lagrangia::Study::builder().coordinates(["x[1..2]"]).lagrangian("x1'^2 + x2'^2").until(1);
    /// let families = chain.build()?.families()?;
    /// assert_eq!((families[0].name.as_str(), &families[0].indices), ("x", &vec![vec![1], vec![2]]));
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn families(&self) -> Result<Vec<Family>> {
        self.0.families(&[])
    }

    /// What is doubtful in it, such as a parameter that nothing uses.
    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// The equations of motion, with the mass matrix, the momenta and what is conserved.
    ///
    /// ```
    /// use lagrangia::{Format, Study};
    ///
    /// assert!(Study::open("pendulum")?.equations(Format::Text)?.contains("theta''"));
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn equations(&self, format: Format) -> Result<String> {
        derivation(&self.0, format, false)
    }

    /// The same, with the equilibrium nearest the first trajectory's start, its stability and its normal modes.
    pub fn linearized(&self, format: Format) -> Result<String> {
        derivation(&self.0, format, true)
    }

    /// The matrices A and B about any state. Each of the `inputs` is a parameter, a signal, or `force(x)`: one more
    /// generalized force on the coordinate `x`, such as a joint's torque.
    ///
    /// The point is the first trajectory's start, but for what `at` gives: components of the state, `t`, parameters,
    /// signals and such forces. Constraints, a closed contact, a sampled controller, and a point on a jump or a kink of
    /// the equations are refused.
    ///
    /// ```
    /// use lagrangia::Study;
    ///
    /// let pendulum = Study::builder().coordinates(["x"]).lagrangian("2*x'^2 + 8*cos(x)").until(1).build()?;
    /// let upright = pendulum.state_space(&["force(x)"], &[("x", std::f64::consts::PI)])?;
    /// assert_eq!(upright.states, ["x", "x_dot"]);
    /// assert_eq!(upright.a, [[0.0, 1.0], [2.0, 0.0]]);
    /// assert_eq!(upright.b, [[0.0], [0.25]]);
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn state_space(&self, inputs: &[&str], at: &[(&str, f64)]) -> Result<StateSpace> {
        let inputs: Vec<String> = inputs.iter().map(|&name| name.to_owned()).collect();
        let at: Vec<(String, f64)> = at.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
        state_space(&self.0, &inputs, &at)
    }

    /// Integrates every trajectory, checks a sample, and keeps the results in memory.
    ///
    /// A trajectory that fails is no error: it has a `status`, and the summary warns of it.
    pub fn run(&self, options: &Options) -> Result<Solution> {
        self.solve(options.request()?, options)
    }

    /// Reruns the trajectory with this `index`, and saves its path.
    pub fn replay(&self, index: u64, options: &Options) -> Result<Solution> {
        self.solve(Request { index: Some(index), ..options.request()? }, options)
    }

    /// The same for the trajectory with this `index` in a CSV or Parquet table that this study's `[rare]` wrote, such as
    /// `out.rare.csv`. That row's random inputs and noise stand in place of the draws.
    pub fn replay_rare(&self, table: impl AsRef<Path>, index: u64, options: &Options) -> Result<Solution> {
        let found = Some(Arc::new(self.0.read_found(table.as_ref(), index)?));
        self.solve(Request { index: Some(index), found, ..options.request()? }, options)
    }

    fn solve(&self, request: Request, options: &Options) -> Result<Solution> {
        let progress = &|share| options.tell(share);
        let (study, mut devices) =
            Devices::for_study(&request, Settled::by_pilot(&self.0, &request.device, progress)?)?;
        Solution::trusted(InMemoryRun::integrate(&study, &mut devices, false, progress)?)
    }

    /// Runs it straight into files, so that the ensemble need not fit in memory.
    ///
    /// Each output's extension names its format: `csv`, `parquet`, `npz`, `json`, `png` or `svg`. One that ends in
    /// `/` is a run folder, which the same call resumes. With none, there is only the summary.
    pub fn run_to(
        &self,
        outputs: impl IntoIterator<Item = impl Into<PathBuf>>,
        options: &Options,
    ) -> Result<Summary> {
        let request =
            Request { outputs: outputs.into_iter().map(Into::into).collect(), ..options.request()? };
        Summary::trusted(run::run(&self.0, &request, &|share| options.tell(share))?.summary)
    }

    /// Starts the run folder among the `outputs`, for several machines to fill as [shards](Options::shard), and integrates
    /// nothing. The solver settings are chosen here, once, with a precision that all of the machines serve alike.
    ///
    /// `surveys` has each machine's [`Options::survey`]. The other outputs are only tested, as by
    /// [`check_outputs`](Self::check_outputs). A folder that has been started keeps its settings.
    ///
    /// ```
    /// use lagrangia::{Options, Solution, Study};
    ///
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let folder = scratch.path();
    /// let study = Study::open("pendulum")?;
    /// let machines = [Options::default().device("cpu"), Options::default().device("reference")];
    /// study.start_folder([folder], &[machines[0].survey()?, machines[1].survey()?], &Options::default())?;
    /// for (options, index) in machines.into_iter().zip(0..) {
    ///     study.run_to([folder], &options.shard(index, 2))?;
    /// }
    /// Solution::open(folder, &Options::default().require_whole(true))?;
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn start_folder(
        &self,
        outputs: impl IntoIterator<Item = impl Into<PathBuf>>,
        surveys: &[String],
        options: &Options,
    ) -> Result<()> {
        let mut parsed = Vec::new();
        for survey in surveys {
            let refuse = |why| Error::Input(format!("this is not what `Options::survey` gives: {why}"));
            parsed.push(serde_json::from_str(survey).map_err(refuse)?);
        }
        let request =
            Request { outputs: outputs.into_iter().map(Into::into).collect(), ..options.request()? };
        run::start_folder(&self.0, &request, &parsed, &|share| options.tell(share))
    }

    /// Refuses now any of these files that [`run_to`](Self::run_to) or [`report`](crate::report()) would refuse, and
    /// writes nothing. It serves where the files are written only after other processes have done the work.
    pub fn check_outputs(&self, files: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<()> {
        let files: Vec<PathBuf> = files.into_iter().map(Into::into).collect();
        run::check_files(&self.0, &files)
    }

    /// Makes it ready to run many times with new parameters, starts and signals.
    pub fn compile(&self, options: &Options) -> Result<Model> {
        Model::new(self.clone(), options.clone())
    }

    /// As a study file. Where rows were given as values, it has `{ array = true }`, which cannot run.
    pub fn to_toml(&self) -> String {
        self.0.to_toml()
    }

    /// The same as JSON, as a summary's `study` has it.
    pub fn to_json(&self) -> String {
        self.0.recipe.study.to_string()
    }

    /// With its rows and the files that it names, to send to another process or machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.pack()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Arc::new(study::Study::unpack(bytes)?)))
    }
}
