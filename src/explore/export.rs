//! Gives the page a view's study, or the files that `run` writes for that study.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;
use zip::write::{SimpleFileOptions, ZipWriter};

use super::reply::{Reply, message};
use super::session::Session;
use super::view::{View, Viewed};
use crate::error::{Error, Result};
use crate::run::{self, Request};
use crate::study::Study;

/// A browser holds a download in memory.
const MAX_NUMBERS: f64 = (1 << 26) as f64;
const PIECE: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Toml,
    Csv,
    Parquet,
    Png,
    Svg,
    Pdf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    view: View,
    format: Format,
}

fn cannot_export(why: impl std::fmt::Display) -> Error {
    Error::Run(format!("cannot export: {why}"))
}

fn require_small_tables(study: &Study) -> Result<()> {
    let problem = &study.problem;
    let numbers =
        problem.ensemble.trajectories() as f64 * (problem.columns().len() + problem.kept_numbers()) as f64;
    if numbers > MAX_NUMBERS {
        return Err(Error::Input(format!(
            "these tables may hold {numbers:.1e} numbers, and a download at most {MAX_NUMBERS:.1e}: export the study, and run that"
        )));
    }
    Ok(())
}

fn zipped(paths: &[PathBuf]) -> io::Result<File> {
    let mut archive = ZipWriter::new(tempfile::tempfile()?);
    for path in paths {
        archive.start_file(
            path.file_name().unwrap_or_default().to_string_lossy(),
            SimpleFileOptions::default(),
        )?;
        io::copy(&mut File::open(path)?, &mut archive)?;
    }
    let mut file = archive.finish()?;
    file.rewind()?;
    Ok(file)
}

fn send(reply: &Reply, name: &str, mut contents: impl Read) -> Result<()> {
    loop {
        let mut piece = Vec::new();
        contents.by_ref().take(PIECE).read_to_end(&mut piece).map_err(cannot_export)?;
        if piece.is_empty() {
            return reply.say(&json!({ "kind": "file", "name": name }));
        }
        reply.send(message(&json!({ "kind": "piece" }), &piece))?;
    }
}

pub fn export(session: &Session, Export { view, format }: &Export, reply: &Reply) -> Result<()> {
    let subject = session.subject(view)?;
    let study = Viewed::new(&subject, view, &session.request.device)?.study()?;
    let stem = format!("{}-view", study.recipe.name);
    let extension = match format {
        Format::Toml => return send(reply, &format!("{stem}.toml"), study.to_movable_toml()?.as_bytes()),
        Format::Csv => require_small_tables(&study).map(|()| "csv")?,
        Format::Parquet => require_small_tables(&study).map(|()| "parquet")?,
        Format::Png => "png",
        Format::Svg => "svg",
        Format::Pdf => "pdf",
    };
    let name = format!("{stem}.{extension}");
    let folder = tempfile::tempdir().map_err(cannot_export)?;
    let request = Request {
        outputs: vec![folder.path().join(&name)],
        ..session.request_for(study.problem.ensemble.trajectories())
    };
    let outcome = run::run(&Arc::new(study), &request, &|share| reply.progress(share, || Ok(())))?;
    outcome.summary.provenance.require_agreement()?;
    outcome.summary.require_pictures()?;
    // A lone CSV is worth more without the file that says what made it than in an archive.
    let is_about = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "json");
    match outcome.written.iter().filter(|path| !is_about(path)).collect::<Vec<_>>()[..] {
        [only] => send(reply, &name, File::open(only).map_err(cannot_export)?),
        _ => send(reply, &format!("{stem}.zip"), zipped(&outcome.written).map_err(cannot_export)?),
    }
}
