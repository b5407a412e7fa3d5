//! Runs whose results go to a screen as they come, and to no file.

use std::sync::Arc;

use super::integration::Integration;
use super::plan::{Plan, Sample, Uses};
use super::source::Sinks;
use super::{Devices, Request, Settled, Summary};
use crate::analysis::Tally;
use crate::backend::Progress;
use crate::ensemble::{Shard, Sink};
use crate::error::Result;
use crate::output::{self, LineListener, Path, ReplaySink};
use crate::study::Study;

const PICTURES: Uses = Uses { tables: false, pictures: true };

pub struct Drawn {
    pub summary: Summary,
    /// Each with its plot's name.
    pub figures: Vec<(String, output::Settled)>,
}

fn summarise(
    plan: &Plan,
    devices: &mut Devices,
    others: Vec<(Option<Sample>, &mut dyn Sink)>,
    progress: Progress,
) -> Result<Summary> {
    let problem = &plan.main.problem;
    let mut tally = Tally::new(problem, plan.columns.results(problem), &plan.report);
    let mut sinks = Sinks::only(None, &mut tally);
    for (sample, sink) in others {
        sinks.of(sample).push(sink);
    }
    let provenance = plan.feed(&mut Integration::new(&plan.study, devices, None, progress), sinks)?;
    Ok(Summary::new(plan, tally, provenance))
}

/// Runs a study for its plots. `listener` hears the cells of its maps as they are finished.
pub fn draw(
    settled: Settled,
    request: &Request,
    listener: Option<LineListener>,
    progress: Progress,
) -> Result<Drawn> {
    let (study, mut devices) = Devices::for_study(request, settled)?;
    let mut plan = Plan::new(study, None, Shard::WHOLE, PICTURES)?;
    plan.drop_undrawable_plots();
    let mut drawings = plan.report.plots.iter().map(|plot| plan.drawing(plot)).collect::<Result<Vec<_>>>()?;
    let mut sinks: Vec<(Option<Sample>, &mut dyn Sink)> = Vec::new();
    for (sample, picture) in drawings.iter_mut().flat_map(|drawing| &mut drawing.pictures) {
        if let Some(listener) = &listener {
            picture.tell_lines(listener.clone());
        }
        sinks.push((*sample, &mut **picture));
    }
    let summary = summarise(&plan, &mut devices, sinks, progress)?;
    let mut figures = Vec::new();
    for mut drawing in drawings {
        summary.provenance.show_in(&mut drawing);
        figures.push((drawing.plot.name.clone(), drawing.settle()));
    }
    Ok(Drawn { summary, figures })
}

/// Compiles the kernel that [`draw`] would, for the request to keep.
pub fn compile(settled: Settled, request: &Request) -> Result<()> {
    let (study, mut devices) = Devices::for_study(request, settled)?;
    devices.engines(&Plan::new(study, None, Shard::WHOLE, PICTURES)?.main.problem).map(drop)
}

/// Reruns one trajectory. `show` gets its path before the check, and again if it then needs more rows.
pub fn replay(
    settled: Settled,
    request: &Request,
    index: u64,
    show: &(dyn Fn(Path) -> Result<()> + Sync),
    progress: Progress,
) -> Result<Summary> {
    let request = Request { index: Some(index), ..request.clone() };
    // The study's own rows need not show the motion, and the pilot's evidence is of other trajectories.
    let mut study = Study::clone(&settled.study);
    study.problem.saving = None;
    let settled = Settled { study: Arc::new(study), evidence: None, ..settled };
    let (study, mut devices) = Devices::for_study(&request, settled)?;
    let plan = Plan::new(study, request.index, Shard::WHOLE, PICTURES)?;
    let mut sink = ReplaySink::new(&plan.main.problem, &plan.report.skeleton, show);
    summarise(&plan, &mut devices, vec![(Some(Sample::Paths), &mut sink)], progress)
}
