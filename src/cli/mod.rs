//! Arguments in; text and an exit status out.

mod arguments;
mod text;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::{ArgMatches, CommandFactory, FromArgMatches};
use indicatif::{ProgressBar, ProgressStyle};

use crate::ensemble::Tamper;
use crate::error::{Error, Result};
use crate::run::{self, Format, Request};
use crate::study::bundled;
use arguments::{Arguments, Command, RunArguments};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
const DISAGREES: u8 = 3;
/// What shells report for Ctrl-C.
const INTERRUPTED: u8 = 130;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// `arguments` begin with the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>, tamper: Option<Tamper>) -> ExitCode {
    let parsed = Arguments::command()
        .try_get_matches_from(arguments)
        .and_then(|m| Ok((Arguments::from_arg_matches(&m)?, m)));
    let (Arguments { command }, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(usage) => {
            drop(usage.print());
            return ExitCode::from(if usage.use_stderr() { BAD_INPUT } else { 0 });
        }
    };
    let matches = matches.subcommand().map_or(&matches, |(_, matches)| matches);
    ExitCode::from(execute(command, matches, tamper).unwrap_or_else(|error| {
        say("error", &error);
        match error {
            Error::Input(_) => BAD_INPUT,
            Error::Run(_) => FAILED,
            Error::Interrupted => INTERRUPTED,
        }
    }))
}

fn say(kind: &str, message: impl std::fmt::Display) {
    drop(writeln!(std::io::stderr(), "{kind}: {message}"));
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<u8> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(why) if why.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::Run(format!("cannot print: {why}")))
        }
        _ => Ok(0),
    }
}

fn execute(command: Command, matches: &ArgMatches, tamper: Option<Tamper>) -> Result<u8> {
    match command {
        Command::Run(arguments) => integrate(arguments, None, matches, tamper),
        Command::Replay { run, index, at } => integrate(run, Some((index, &at)), matches, tamper),
        Command::Derive { study, format, linearize } => {
            let format = match format.as_str() {
                "latex" => Format::Latex,
                "json" => Format::Json,
                _ => Format::Text,
            };
            let study = study.load(matches)?;
            let infeasible = study
                .problem
                .why_infeasible(0)
                .map(|why| format!("the first trajectory is infeasible: {why}"));
            study.warnings.iter().chain(&infeasible).for_each(|warning| say("warning", warning));
            print(&run::derivation(&study, format, linearize)?)
        }
        Command::Shader(study) => print(&run::shader(&study.load(matches)?.problem, &study.device)?),
        Command::Examples { name: None } => print(&text::examples()),
        Command::Examples { name: Some(name) } => print(
            bundled(&name)
                .map_err(|advice| Error::Input(format!("there is no bundled study `{name}`: {advice}")))?,
        ),
        Command::Devices => print(&text::devices()),
    }
}

fn integrate(
    arguments: RunArguments,
    replay: Option<(Option<u64>, &[String])>,
    matches: &ArgMatches,
    tamper: Option<Tamper>,
) -> Result<u8> {
    let study = arguments.study.load(matches)?;
    let index = match replay {
        Some((None, at)) => {
            let (index, inputs) = run::find_trajectory(&study.problem, at)?;
            say(
                "replaying",
                format!("index {index}{}{inputs}", if inputs.is_empty() { "" } else { ", where " }),
            );
            Some(index)
        }
        _ => replay.and_then(|(index, _)| index),
    };
    // The first signal lets the run remove its unfinished files; a second does not wait for that.
    drop(ctrlc::set_handler(|| {
        if IS_INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    }));
    const LENGTH: u64 = 10_000;
    let total = if index.is_some() { 1.0 } else { study.problem.ensemble.trajectories() as f64 };
    // It draws itself only if standard error is a terminal.
    let style =
        ProgressStyle::with_template("{wide_bar} {percent:>3}%  {eta} left").expect("a valid template");
    let bar = ProgressBar::new(LENGTH).with_style(style);
    let progress = |done: f64| {
        bar.set_position(((done / total * LENGTH as f64) as u64).max(bar.position()));
        if IS_INTERRUPTED.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    };
    let outcome = run::run(
        &study,
        Request {
            device: arguments.study.device,
            outputs: arguments.outputs,
            index,
            converge: arguments.converge,
            progress: &progress,
            tamper,
        },
    );
    bar.finish_and_clear();
    let (summary, written) = outcome?;

    print(&text::summary(&summary))?;
    summary.warnings.iter().for_each(|warning| say("warning", warning));
    say("wrote", written.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", "));
    if let Some(how) = &summary.check.disagreement {
        say(
            "error",
            format!(
                "the device disagrees with the reference, so do not trust these results. In {how}. Try another `--device`, or a smaller `dt` or `max_dt`"
            ),
        );
        return Ok(DISAGREES);
    }
    if summary.tally.succeeded() == 0 {
        return Err(Error::Run("every trajectory failed".to_owned()));
    }
    Ok(0)
}
