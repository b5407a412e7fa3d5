//! Arguments in; text and an exit status out.

mod arguments;
mod bench;
#[cfg(feature = "explore")]
mod explore;
mod self_test;
mod signals;
mod work_precision;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError};

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use indicatif::{ProgressBar, ProgressStyle};

use crate::backend::Progress;
use crate::bench::{Benchmark, Verdict};
use crate::derive::derivation;
use crate::document::bundled;
use crate::ensemble::{DeviceChoice, Tamper};
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::run::{self, Outcome, Request};
use crate::study::Study;
use crate::terminal::printable;
use crate::text;
use arguments::{Arguments, BenchArguments, Command, RunArguments};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const DISAGREES: u8 = 3;
/// What shells report for Ctrl-C.
const INTERRUPTED: u8 = 130;

/// `arguments` begin with the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>, tamper: Tamper) -> ExitCode {
    signals::survive_file_size_limit();
    let parsed = Arguments::command()
        .try_get_matches_from(arguments)
        .and_then(|m| Ok((Arguments::from_arg_matches(&m)?, m)));
    let (Arguments { command }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(mistake) if mistake.use_stderr() => {
            print_to_stderr(&mistake.to_string());
            return ExitCode::from(BAD_INPUT);
        }
        Err(help) => {
            drop(help.print());
            return ExitCode::SUCCESS;
        }
    };
    let matches = matches.subcommand().map_or(&matches, |(_, matches)| matches);
    ExitCode::from(execute(command, matches, tamper).unwrap_or_else(|error| {
        say("error", &error);
        match error {
            Error::Input(_) => BAD_INPUT,
            Error::Disagrees(_) => DISAGREES,
            Error::Interrupted => INTERRUPTED,
            _ => FAILED,
        }
    }))
}

/// This and [`print`] are the only ways for a study's text to reach the terminal.
fn print_to_stderr(text: &str) {
    drop(std::io::stderr().write_all(printable(text).as_bytes()));
}

fn say(kind: &str, message: impl std::fmt::Display) {
    print_to_stderr(&format!("{kind}: {message}\n"));
}

/// A warning that was given early in a run is in its summary too, and is not given again.
fn warn_once(warning: &str) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    if given.insert(warning.to_owned()) {
        say("warning", warning);
    }
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<u8> {
    let mut stdout = std::io::stdout();
    match stdout.write_all(printable(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(why) if why.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Run(format!("cannot print: {why}")))
        }
        _ => Ok(0),
    }
}

/// Reading a study may start the threads, so this must come before that.
fn use_threads(threads: Option<u16>) -> Result<()> {
    let Some(threads) = threads else { return Ok(()) };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.into());
    pool.build_global().map_err(|why| Error::Run(format!("cannot start {threads} threads: {why}")))
}

fn execute(command: Command, matches: &ArgMatches, tamper: Tamper) -> Result<u8> {
    if let Command::Run { run, .. } | Command::Replay { run, .. } = &command {
        use_threads(run.threads)?;
    }
    match command {
        Command::Run { run, shard, chunk, checkpoint } => {
            let chunk = chunk.map_or(usize::MAX, |chunk| chunk as usize);
            integrate(
                run.study.load_for(&run.outputs, matches)?,
                run,
                Request { shard, chunk, checkpoint, tamper, ..Request::default() },
            )
        }
        Command::Replay { run, index, at, rare } => {
            let study = run.study.load(matches)?;
            let index = match index {
                Some(index) => index,
                None => {
                    let (index, inputs) = run::find_trajectory(&study.problem, &at)?;
                    if !inputs.is_empty() {
                        say("replaying", format!("index {index}, where {inputs}"));
                    }
                    index
                }
            };
            let found = rare.map(|table| study.read_found(&table, index)).transpose()?.map(Arc::new);
            integrate(study, run, Request { index: Some(index), found, tamper, ..Request::default() })
        }
        Command::Report { folder, outputs, changes } => {
            let request = Request { outputs, ..Request::default() };
            conclude(watched(|progress| {
                run::report(&folder, &changes.overrides(matches), &request, progress)
            })?)
        }
        #[cfg(feature = "explore")]
        Command::Explore(arguments) => explore::serve(arguments, matches, tamper),
        Command::Derive { study, format, linearize } => {
            let study = study.load(matches)?;
            let infeasible = study
                .problem
                .why_infeasible(0)
                .map(|why| format!("the first trajectory is infeasible: {why}"));
            for warning in study.warnings.iter().chain(&infeasible) {
                say("warning", warning);
            }
            print(&derivation(&study, format.parse()?, linearize)?)
        }
        Command::Shader(study) => print(&run::shader(&study.load(matches)?, &study.device)?),
        Command::Examples { name: None } => print(&text::examples()),
        Command::Examples { name: Some(name) } => print(
            bundled(&name)
                .map_err(|hint| Error::Input(format!("there is no bundled study `{name}`{hint}")))?,
        ),
        Command::Bench(arguments) if !arguments.compare.is_empty() => {
            print(&bench::comparison(&arguments.compare)?)
        }
        Command::Bench(arguments) => benchmark(arguments, matches, tamper),
        Command::Devices { test: false, .. } => print(&text::devices()),
        Command::Devices { device, .. } => self_test::report(device.as_ref()),
    }
}

/// Does some work under a progress bar, and lets a signal stop it.
fn watched<T>(work: impl FnOnce(Progress) -> T) -> T {
    signals::listen();
    const LENGTH: u64 = 10_000;
    // It draws itself only if standard error is a terminal.
    let style =
        ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left").expect("a valid template");
    let bar = ProgressBar::new(LENGTH).with_style(style);
    let outcome = work(&|share: f64| {
        bar.set_position(((share * LENGTH as f64) as u64).max(bar.position()));
        if signals::is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    });
    bar.finish_and_clear();
    outcome
}

fn integrate(study: Study, arguments: RunArguments, request: Request) -> Result<u8> {
    let request = Request {
        device: arguments.study.device,
        outputs: arguments.outputs,
        converge: arguments.converge,
        on_early_warning: warn_once,
        ..request
    };
    let outcome = watched(|progress| run::run(&Arc::new(study), &request, progress));
    match (&outcome, request.folder()) {
        (Ok(_), Some(folder)) if request.shard.count > 1 => say(
            "note",
            format!("when all shards are done, `lagrangia report {}` sums them up", folder.display()),
        ),
        (Ok(_) | Err(Error::Input(_)), _) => {}
        (Err(_), Some(folder)) if folder.exists() => say(
            "note",
            format!("finished work is kept in {}; run the same command again to resume", folder.display()),
        ),
        (Err(_), _) => {
            say("note", "nothing was written; a run with `-o FOLDER/` keeps finished work, and can resume")
        }
    }
    conclude(outcome?)
}

fn benchmark(arguments: BenchArguments, matches: &ArgMatches, tamper: Tamper) -> Result<u8> {
    let BenchArguments { study, device, precision, seconds, outputs, changes, work_precision, error, .. } =
        arguments;
    if study.is_none() && !changes.overrides(matches).is_empty() {
        return Err(Error::Input(
            "the suite is fixed: name a study to use `--set` or `--unset` on".to_owned(),
        ));
    }
    let study = study.map(|study| changes.load(&study, precision.as_ref(), matches)).transpose()?;
    let precision = precision.and_then(|name| Precision::named(&name));
    let compares_settings = work_precision || error.is_some();
    // One device is enough to choose a setting, and a software adapter would take most of the time.
    let device = device.or(compares_settings.then_some(DeviceChoice::Auto));
    let benchmark = Benchmark { study, device, precision, seconds: seconds.as_secs_f64(), outputs, tamper };
    if let Some(study) = benchmark.study.as_ref().filter(|_| compares_settings) {
        return work_precision::report(&benchmark, study, error);
    }
    let (results, written) = watched(|progress| benchmark.run(progress))?;
    print(&bench::table(&results))?;
    say_written(&written);
    let any = |verdict| results.cases.iter().any(|case| case.verdict == verdict);
    Ok(if any(Verdict::Disagrees) {
        DISAGREES
    } else if any(Verdict::Measured) {
        0
    } else {
        FAILED
    })
}

fn say_written(paths: &[PathBuf]) {
    if !paths.is_empty() {
        say("wrote", paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "));
    }
}

fn conclude(Outcome { summary, written }: Outcome) -> Result<u8> {
    print(&text::summary(&summary))?;
    for warning in &summary.warnings {
        warn_once(warning);
    }
    say_written(&written);
    summary.provenance.require_agreement()?;
    summary.require_pictures()?;
    if summary.estimate().is_some_and(|estimate| !estimate.is_fitted()) {
        return Err(Error::Run(
            "there is no fit; the picture and the residuals show the closest model".to_owned(),
        ));
    }
    // Other shards may fare better, and a job that waits for all of them must not be cancelled.
    if summary.tally.succeeded() == 0 && summary.provenance.shard.count == 1 {
        return Err(Error::Run("every trajectory failed".to_owned()));
    }
    Ok(0)
}
