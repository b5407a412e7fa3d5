//! The commands and their flags.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgMatches, Args, Parser, Subcommand};

use crate::document::{Origin, Override};
use crate::ensemble::{DeviceChoice, Shard};
use crate::error::Result;
use crate::run;
use crate::study::Study;

#[derive(Parser)]
#[command(name = "lagrangia", version, about)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Integrate a study, check it, and write its results
    Run {
        #[command(flatten)]
        run: RunArguments,
        /// Run only share i of n, with i from 0, as one job of an array that fills a run folder
        #[arg(long, value_name = "i/n", default_value = "0/1")]
        shard: Shard,
        /// The most trajectories that a device steps at once; results do not depend on it
        #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
        chunk: Option<u32>,
        /// Seconds between a run folder's checkpoints
        #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = interval)]
        checkpoint: Duration,
    },
    /// Summarise, export and draw what a run folder holds, without integrating
    Report {
        /// A folder that `run -o FOLDER/` has filled, in whole or in part
        folder: PathBuf,
        /// As for `run` [default: the summary and the plots, in the current folder]
        #[arg(short, long = "output", value_name = "FILE")]
        outputs: Vec<PathBuf>,
        #[command(flatten)]
        changes: Changes,
    },
    /// Rerun one trajectory, save its path, and say when the reference departs from it
    Replay {
        #[command(flatten)]
        run: RunArguments,
        /// The trajectory's `index` in the results
        #[arg(long)]
        index: Option<u64>,
        /// Or the value of each swept input, as in theta1=1.5; the nearest point of the grid is taken
        #[arg(long, value_name = "NAME=VALUE", conflicts_with = "index")]
        at: Vec<String>,
        /// Take the trajectory with that index from the table that [rare] wrote, as in out.rare.csv
        #[arg(long, value_name = "FILE", requires = "index", conflicts_with = "at")]
        rare: Option<PathBuf>,
    },
    /// Open a live, zoomable map of a study in a browser
    #[cfg(feature = "explore")]
    Explore(ExploreArguments),
    /// Print the equations of motion
    Derive {
        #[command(flatten)]
        study: StudyArguments,
        /// The form to print them in
        #[arg(long, default_value = "text", value_parser = ["text", "latex", "markdown", "json"])]
        format: String,
        /// Add the equilibrium nearest the start, its stability and its normal modes
        #[arg(long)]
        linearize: bool,
    },
    /// Print the complete WGSL that steps the trajectories
    Shader(StudyArguments),
    /// List the bundled studies, or print one to start from
    Examples {
        /// The study to print
        name: Option<String>,
    },
    /// Measure devices' speed, with its error, on a fixed suite or on a study
    Bench(BenchArguments),
    /// List the devices and what they support, or test them
    Devices {
        /// Run every operation in every precision against the host, and print a report
        #[arg(long)]
        test: bool,
        /// Test only these, named as for `run` [default: every adapter, and the CPU]
        #[arg(long, requires = "test")]
        device: Option<DeviceChoice>,
    },
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub study: StudyArguments,
    /// Write a .csv, .parquet or .npz table, a .json summary, the plots as .png, .svg or .pdf, a resumable
    /// FOLDER/, or in a replay a .gif; may be repeated
    /// [default: the summary and the plots, in the current folder]
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
    /// Rerun a sample with a tighter step in f64, and say which results have converged
    #[arg(long)]
    pub converge: bool,
    /// The CPU threads to use [default: one for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Args)]
pub struct ExploreArguments {
    /// A study file, or the name of a bundled study [default: the gallery]
    pub study: Option<PathBuf>,
    /// As for `run`
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Override the study's precision
    #[arg(long, value_parser = ["f32", "f32x2", "f64"], requires = "study")]
    pub precision: Option<String>,
    /// Listen on this port of 127.0.0.1 [default: a free one]
    #[arg(long)]
    pub port: Option<u16>,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
    /// The CPU threads to use [default: one for each core]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Args)]
pub struct BenchArguments {
    /// A study file, or the name of a bundled study [default: the fixed suite]
    pub study: Option<PathBuf>,
    /// As for `run` [default: every device]
    #[arg(long)]
    pub device: Option<DeviceChoice>,
    /// Only this precision [default: each for the suite, and a study's own]
    #[arg(long, value_parser = ["f32", "f32x2", "f64"])]
    pub precision: Option<String>,
    /// About how long to take in all
    #[arg(long, default_value = "60", value_parser = interval)]
    pub seconds: Duration,
    /// Write the results as .json, or plots of them as .png, .svg or .pdf; may be repeated
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
    /// Try the study's methods, tolerances and precisions, and give each one's error against its time
    #[arg(long, requires = "study")]
    pub work_precision: bool,
    /// The same, and name the cheapest setting whose median error in the final state is at most this
    #[arg(long, requires = "study", value_parser = positive)]
    pub error: Option<f64>,
    /// Measure nothing, but set saved results side by side
    #[arg(long, value_name = "FILE.json", num_args = 1.., exclusive = true)]
    pub compare: Vec<PathBuf>,
    #[command(flatten)]
    pub changes: Changes,
}

#[derive(Args)]
pub struct StudyArguments {
    /// A study file, or the name of a bundled study
    study: PathBuf,
    /// auto (a hardware GPU, else cpu), gpu, gpu:NUMBER, gpu:NAME, gpu:all, cpu or reference; or several, with commas
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Override the study's precision
    #[arg(long, value_parser = ["f32", "f32x2", "f64"])]
    precision: Option<String>,
    #[command(flatten)]
    changes: Changes,
}

#[derive(Args)]
pub struct Changes {
    /// Override a key, as in solver.until=5; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Remove a key; may be repeated
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

fn interval(text: &str) -> std::result::Result<Duration, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| (0.01..=1e6).contains(seconds))
        .map(Duration::from_secs_f64)
        .ok_or("expected from 0.01 to 1e6 seconds")
}

fn positive(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a positive number")
}

impl Changes {
    pub fn load(&self, study: &Path, precision: Option<&String>, matches: &ArgMatches) -> Result<Study> {
        Study::load(study, &self.with_precision(precision, matches))
    }

    fn with_precision(&self, precision: Option<&String>, matches: &ArgMatches) -> Vec<Override> {
        let mut overrides = self.overrides(matches);
        overrides.extend(precision.map(|precision| Override::Set(format!("solver.precision={precision}"))));
        overrides
    }

    /// In the order typed, which only the subcommand's `matches` know.
    pub fn overrides(&self, matches: &ArgMatches) -> Vec<Override> {
        let positions = |flag| matches.indices_of(flag).into_iter().flatten();
        let sets = positions("set").zip(self.set.iter().cloned().map(Override::Set));
        let mut overrides: Vec<_> =
            sets.chain(positions("unset").zip(self.unset.iter().cloned().map(Override::Unset))).collect();
        overrides.sort_by_key(|&(position, _)| position);
        overrides.into_iter().map(|(_, change)| change).collect()
    }
}

impl StudyArguments {
    pub fn load(&self, matches: &ArgMatches) -> Result<Study> {
        self.changes.load(&self.study, self.precision.as_ref(), matches)
    }

    pub fn load_for(&self, outputs: &[PathBuf], matches: &ArgMatches) -> Result<Study> {
        let overrides = self.changes.with_precision(self.precision.as_ref(), matches);
        run::read_for(outputs, &Origin::Named(self.study.clone()), &overrides)
    }
}
