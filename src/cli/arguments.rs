//! The commands and their flags.

use std::path::PathBuf;

use clap::{ArgMatches, Args, Parser, Subcommand};

use crate::ensemble::DeviceChoice;
use crate::error::Result;
use crate::study::{Override, Study};

#[derive(Parser)]
#[command(name = "lagrangia", version, about)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Integrate a study, check it, and write its results
    Run(RunArguments),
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
    },
    /// Print the equations of motion
    Derive {
        #[command(flatten)]
        study: StudyArguments,
        /// The form to print them in
        #[arg(long, default_value = "text", value_parser = ["text", "latex", "json"])]
        format: String,
        /// Add the equilibrium nearest the start, its stability and its normal modes
        #[arg(long)]
        linearize: bool,
    },
    /// Print the complete WGSL that `run` would compile
    Shader(StudyArguments),
    /// List the bundled studies, or print one to start from
    Examples {
        /// The study to print
        name: Option<String>,
    },
    /// List the devices and what they support
    Devices,
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub study: StudyArguments,
    /// Write a .csv table, a .json summary, the plots as .png or .svg, or in a replay a .gif; may be repeated
    /// [default: the summary and the plots, in the current folder]
    #[arg(short, long = "output", value_name = "FILE")]
    pub outputs: Vec<PathBuf>,
    /// Rerun a sample with a tighter step in f64, and say which results have converged
    #[arg(long)]
    pub converge: bool,
}

#[derive(Args)]
pub struct StudyArguments {
    /// A study file, or the name of a bundled study
    study: PathBuf,
    /// auto (a hardware GPU, else cpu), gpu, gpu:NUMBER, gpu:NAME, cpu or reference
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Override the study's precision
    #[arg(long, value_parser = ["f32", "f32x2", "f64"])]
    precision: Option<String>,
    /// Override a key, as in solver.until=5; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Remove a key; may be repeated
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

impl StudyArguments {
    /// Overrides apply in the order typed, which only the subcommand's `matches` know.
    pub fn load(&self, matches: &ArgMatches) -> Result<Study> {
        let positions = |flag| matches.indices_of(flag).into_iter().flatten();
        let sets = positions("set").zip(self.set.iter().cloned().map(Override::Set));
        let mut overrides: Vec<_> =
            sets.chain(positions("unset").zip(self.unset.iter().cloned().map(Override::Unset))).collect();
        overrides.sort_by_key(|&(position, _)| position);
        let precision =
            self.precision.iter().map(|precision| Override::Set(format!("solver.precision={precision}")));
        Study::load(
            &self.study,
            &overrides.into_iter().map(|(_, change)| change).chain(precision).collect::<Vec<_>>(),
        )
    }
}
