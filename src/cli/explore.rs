//! `lagrangia explore`: serves until a signal comes.

use std::sync::Arc;
use std::time::Duration;

use clap::ArgMatches;

use super::arguments::ExploreArguments;
use super::{print, say, signals, use_threads};
use crate::ensemble::Tamper;
use crate::error::{Error, Result};
use crate::explore::Server;
use crate::run::Request;

const POLL: Duration = Duration::from_millis(50);

pub fn serve(arguments: ExploreArguments, matches: &ArgMatches, tamper: Tamper) -> Result<u8> {
    let ExploreArguments { study, device, precision, port, no_browser, threads, changes } = arguments;
    use_threads(threads)?;
    if study.is_none() && !changes.overrides(matches).is_empty() {
        return Err(Error::Input("name a study to use `--set` or `--unset` on".to_owned()));
    }
    let study = study.map(|study| changes.load(&study, precision.as_ref(), matches)).transpose()?;
    let server = Server::start(
        study.map(Arc::new),
        Request { device, tamper, ..Request::default() },
        port.unwrap_or(0),
    )?;
    signals::listen();
    print(&format!("{}\n", server.address()))?;
    say("note", "the explorer is at this address until Ctrl-C");
    if !no_browser && let Err(why) = server.open_browser() {
        say("note", format!("{why}; open the address yourself"));
    }
    while !signals::is_interrupted() {
        std::thread::sleep(POLL);
    }
    Ok(0)
}
