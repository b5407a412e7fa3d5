//! Replays one trajectory of a view, with that view's settings and on its device.

use serde::Deserialize;
use serde_json::json;

use super::pictures::trust;
use super::reply::{Reply, little_endian, message};
use super::session::Session;
use super::view::{View, Viewed};
use crate::error::{Error, Result};
use crate::output::Path;
use crate::run::live;
use crate::study::Study;

const STACK: usize = 8 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    view: View,
    /// Across and up, in a map.
    cell: Option<[u64; 2]>,
    /// Among the cell's trajectories, or else among all.
    number: u64,
}

fn index(viewed: &Viewed, study: &Study, choice: &Choice) -> Result<u64> {
    let ensemble = &study.problem.ensemble;
    let (Some(axes), Some(cell)) = (viewed.axes_in(study), choice.cell) else { return Ok(choice.number) };
    let in_cell = ensemble.table_rows() * ensemble.draws();
    if choice.number >= in_cell {
        return Err(Error::Input(format!(
            "a cell's trajectories have the numbers from 0 to {}",
            in_cell - 1
        )));
    }
    let mut index = choice.number;
    for (axis, point) in axes.into_iter().zip(cell) {
        if point >= ensemble.axes[axis].points() {
            return Err(Error::Input("the map has no such cell".to_owned()));
        }
        index += point * ensemble.stride(axis);
    }
    Ok(index)
}

fn send(reply: &Reply, path: Path) -> Result<()> {
    let header = json!({
        "kind": "path",
        "results": path.results,
        "names": path.names,
        "coordinates": path.coordinates,
        "rows": path.columns[0].len(),
        "rods": path.rods,
        "is_discrete": path.is_discrete,
        "caution": path.caution,
    });
    reply.send(message(&header, &little_endian(path.columns.into_iter().flatten())))
}

pub fn replay(session: &Session, choice: &Choice, reply: &Reply) -> Result<()> {
    // A map that is still running has queued work for all of the usual threads.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(STACK).build();
    pool.map_err(|why| Error::Run(format!("cannot start a thread: {why}")))?.install(|| {
        let subject = session.subject(&choice.view)?;
        let viewed = Viewed::new(&subject, &choice.view, &session.request.device)?;
        let study = viewed.study()?;
        let index = index(&viewed, &study, choice)?;
        let progress = |_| reply.require_reader();
        let settled = session.settle_again(&choice.view, &study, &progress)?;
        let summary =
            live::replay(settled, &session.request_for(1), index, &|path| send(reply, path), &progress)?;
        reply.say(&trust(&summary))
    })
}
