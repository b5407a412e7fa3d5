//! Runs a view: coarse previews first, and then its study, whole and checked.

use std::time::Instant;

use bytes::Bytes;
use serde_json::{Value, json};

use super::cache::key_of;
use super::cells::FinishedCells;
use super::reply::{Reply, message};
use super::session::{Precedent, Session};
use super::view::{View, Viewed};
use crate::error::{Error, Result};
use crate::output::{self, Format, MapLegend};
use crate::precision::Precision;
use crate::run::live::{self, Drawn};
use crate::run::{Request, Settled, Summary};
use crate::study::{Settings, Study};
use crate::text;

/// The previews that a map may have. Together they cost under a twelfth of it.
const MAP_STRIDES: [u64; 5] = [64, 32, 16, 8, 4];
const FIGURE_STRIDES: [u64; 1] = [16];
/// The fewest cells along a side of a preview.
const MIN_POINTS: u64 = 8;
/// A first preview aims at this many seconds, and each later one at this many times those of the one before.
const FIRST_SECONDS: f64 = 0.08;
const GROWTH: f64 = 8.0;
/// The size of a first preview if nothing says how fast trajectories are.
const FIRST_TRAJECTORIES: f64 = 1024.0;

/// How far to trust a run, and its statistics.
pub fn trust(summary: &Summary) -> Value {
    let whole = summary.to_json();
    let check = &whole["check"];
    let verdict = match check["agrees"].as_bool() {
        Some(true) => "agrees",
        Some(false) => "disagrees",
        None => "unchecked",
    };
    let disagreement = summary.provenance.require_agreement().err().map(|error| error.to_string());
    json!({
        "kind": "trust",
        "verdict": verdict,
        "precision": whole["precision"],
        "trajectories": summary.tally.trajectories(),
        "status": whole["status"],
        "tables": text::summary_tables(summary),
        "warnings": disagreement.iter().chain(&summary.warnings).collect::<Vec<_>>(),
    })
}

struct Showing<'a> {
    session: &'a Session,
    viewed: Viewed<'a>,
    reply: &'a Reply,
    trajectories: u64,
    /// Those of the previews that are still to come, with the coarsest first.
    strides: Vec<u64>,
    seconds_per_trajectory: Option<f64>,
    /// What the next preview may take.
    seconds: f64,
    /// That of the latest preview of a map.
    legend: Option<MapLegend>,
}

impl Showing<'_> {
    /// The ends and the points of a map's axes.
    fn sides(&self, study: &Study) -> Value {
        let axes = self.viewed.axes_in(study).into_iter().flatten().map(|k| &study.problem.ensemble.axes[k]);
        let side = |axis: &crate::sampling::Axis| json!({ "from": axis.value(0), "to": axis.value(axis.points() - 1), "points": axis.points() });
        axes.map(side).collect()
    }

    /// The messages that show a run's figures.
    fn pictures(
        &mut self,
        mut figures: Vec<(String, output::Settled)>,
        cells: &FinishedCells,
        sides: &Value,
        is_preview: bool,
    ) -> Vec<Bytes> {
        if self.viewed.view.map.is_some() {
            self.legend = figures.pop().and_then(|(_, figure)| MapLegend::of(figure));
            return self.legend.iter().map(|legend| cells.all(legend, sides, is_preview)).collect();
        }
        let drawn: Vec<Vec<u8>> = figures.iter().map(|(_, figure)| figure.draw(Format::Png, None)).collect();
        let listed: Vec<Value> = figures
            .iter()
            .zip(&drawn)
            .map(|((name, _), png)| json!({ "name": name, "bytes": png.len() }))
            .collect();
        vec![message(
            &json!({ "kind": "figures", "figures": listed, "is_preview": is_preview }),
            &drawn.concat(),
        )]
    }

    /// The finest preview that is affordable, or else the coarsest. `None` if the view itself is affordable.
    fn next_stride(&mut self) -> Option<u64> {
        let affordable = self.seconds_per_trajectory.map_or(FIRST_TRAJECTORIES, |each| self.seconds / each);
        let dimensions = if self.viewed.view.map.is_some() { 2 } else { 1 };
        let fits = |stride: u64| self.trajectories as f64 / stride.pow(dimensions) as f64 <= affordable;
        if fits(1) {
            return None;
        }
        let stride = *self.strides.iter().rfind(|&&stride| fits(stride)).or(self.strides.first())?;
        self.strides.retain(|&later| later < stride);
        Some(stride)
    }

    /// Returns whether there may be another.
    fn preview(&mut self, settings: &Settings) -> Result<bool> {
        let Some(stride) = self.next_stride() else { return Ok(false) };
        let began = Instant::now();
        // A coarser grid, or another view's settings, may be refused where the view itself is not.
        let settled =
            self.viewed.coarser(stride).and_then(|study| Settled::as_recorded(&study, settings.clone()));
        let Ok(settled) = settled else { return Ok(false) };
        let trajectories = settled.study.problem.ensemble.trajectories();
        if trajectories == self.trajectories {
            return Ok(false);
        }
        let sides = self.sides(&settled.study);
        let request = Request { checks: false, converge: false, ..self.session.request_for(trajectories) };
        let cells = FinishedCells::default();
        let Drawn { summary, figures } = match live::draw(settled, &request, Some(cells.listener()), &|_| {
            self.reply.progress(0.0, || Ok(()))
        }) {
            Err(Error::Input(_)) => return Ok(false),
            drawn => drawn?,
        };
        for message in self.pictures(figures, &cells, &sides, true) {
            self.reply.send(message)?;
        }
        self.note_pace(settings, &summary);
        self.seconds = FIRST_SECONDS.max(GROWTH * began.elapsed().as_secs_f64());
        Ok(true)
    }

    fn note_pace(&mut self, settings: &Settings, summary: &Summary) {
        let seconds = &summary.provenance.seconds;
        let seconds_per_trajectory = (seconds.integrate + seconds.write + seconds.attractors.unwrap_or(0.0))
            / summary.tally.trajectories() as f64;
        self.seconds_per_trajectory = Some(seconds_per_trajectory);
        let precedent = Precedent { settings: settings.clone(), seconds_per_trajectory };
        self.session.precedents.put(self.viewed.family(), precedent, 1);
    }

    /// What the zoom has done to the precision.
    fn precision_note(&self, precision: Precision) -> Option<String> {
        if self.viewed.is_at_the_limit() {
            return Some("This is as far as f64 resolves, so rounding errors shape the picture.".to_owned());
        }
        let own = self.viewed.subject.study.problem.solver.precision.name();
        self.viewed.raised.map(|_| {
            format!("{own} cannot resolve this zoom, so the precision has risen to {}.", precision.name())
        })
    }
}

fn strides(viewed: &Viewed) -> Vec<u64> {
    match &viewed.view.map {
        Some(plane) => {
            let longest = plane.sides.iter().map(|side| side.points).max().unwrap_or(0);
            MAP_STRIDES.into_iter().filter(|stride| longest / stride >= MIN_POINTS).collect()
        }
        // A search costs no less for fewer trajectories.
        None if viewed.subject.has_search() => Vec::new(),
        None => FIGURE_STRIDES.into(),
    }
}

pub fn show(session: &Session, view: &View, reply: &Reply) -> Result<()> {
    let key = key_of(view);
    if let Some(messages) = session.finished.get(key) {
        return messages.into_iter().try_for_each(|message| reply.send(message));
    }
    let compiled_before = session.compiled();
    let subject = session.subject(view)?;
    let viewed = Viewed::new(&subject, view, &session.request.device)?;
    let study = viewed.study()?;
    if let Some(fault) =
        view.map.as_ref().and(study.report.plots[..].first()).and_then(|plot| plot.panels[0].fault.clone())
    {
        return Err(Error::Input(fault));
    }
    let precedent = session.precedents.get(viewed.family());
    let trajectories = study.problem.ensemble.trajectories();
    let mut showing = Showing {
        session,
        strides: strides(&viewed),
        viewed,
        reply,
        trajectories,
        seconds_per_trajectory: precedent.as_ref().map(|precedent| precedent.seconds_per_trajectory),
        seconds: FIRST_SECONDS,
        legend: None,
    };
    if let Some(precedent) = &precedent {
        showing.preview(&precedent.settings)?;
    }
    let settled = session.settle(view, &study, &|share| reply.progress(share, || Ok(())))?;
    let settings = settled.study.settings.clone().expect("a study is settled before it runs");
    while showing.preview(&settings)? {}

    let request = session.request_for(trajectories);
    let cells = FinishedCells::default();
    let sides = showing.sides(&study);
    let send_cells = || {
        let latest = showing.legend.as_ref().and_then(|legend| cells.latest(legend, &sides));
        latest.map_or(Ok(()), |message| reply.send(message))
    };
    let Drawn { summary, figures } =
        live::draw(settled, &request, Some(cells.listener()), &|share| reply.progress(share, send_cells))?;
    showing.note_pace(&settings, &summary);

    let mut messages = showing.pictures(figures, &cells, &sides, false);
    let mut trust = trust(&summary);
    trust["precision_note"] = json!(showing.precision_note(summary.provenance.precision));
    let compiled = session.compiled() - compiled_before;
    trust["compiled"] = compiled.into();
    messages.push(message(&trust, &[]));
    if summary.provenance.require_agreement().is_ok() && summary.provenance.warnings.is_empty() {
        session.finished.put(key, messages.clone(), messages.iter().map(Bytes::len).sum());
    }
    messages.into_iter().try_for_each(|message| reply.send(message))?;

    // While the user looks, the kernel that the sliders will need is made ready. A failure will show if they are moved.
    let has_sliders =
        subject.inputs.iter().any(|input| input.can_vary && input.is_parameter() && !input.is_swept);
    if compiled > 0 && has_sliders && view.values.is_empty() {
        let moved = showing.viewed.with_sliders_moved();
        drop(moved.and_then(|study| live::compile(Settled::as_recorded(&study, settings)?, &request)));
    }
    Ok(())
}
