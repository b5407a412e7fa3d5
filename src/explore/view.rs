//! What the page looks at, and the study that this comes to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::subject::{BASINS, Input, Side, Subject};
use crate::document::{Literal, Override};
use crate::ensemble::DeviceChoice;
use crate::error::{Error, Result};
use crate::precision::Precision;
use crate::problem::Column;
use crate::report::MapPlot;
use crate::run::wide_format;
use crate::study::Study;

/// A precision resolves cells that are this many of its rounding errors apart. Closer ones show as blocks and stripes.
const RESOLVED: f64 = 32.0;
/// No map has cells closer than this many of f64's rounding errors. The page stops at four times that.
const FINEST: f64 = 4.0;
/// The keys of a study's own map that still hold for the same column, and for the same inputs.
const COLOR_KEYS: [&str; 7] = ["color", "log", "range", "colormap", "center", "color_label", "color_unit"];
const PLANE_KEYS: [&str; 5] = ["x_label", "y_label", "x_unit", "y_unit", "layer"];
/// The searches that change no cell of a map.
const OTHER_SEARCHES: [&str; 3] = ["rare", "orbits", "equilibria"];
/// A study with no plot shows the paths of this many components, and histograms of this many columns.
const USUAL_PATHS: usize = 6;
const USUAL_HISTOGRAMS: usize = 2;
const MIN_HISTOGRAM_TRAJECTORIES: u64 = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct View {
    /// A bundled study's name, or else the study that the explorer was started with.
    pub study: Option<String>,
    /// In place of that study's text.
    pub text: Option<String>,
    /// The sliders that have been moved, by their inputs' keys.
    pub values: BTreeMap<String, f64>,
    /// `None` for the study's own ensemble and plots.
    pub map: Option<Plane>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plane {
    /// Across and up.
    pub sides: [Side; 2],
    pub column: String,
    /// Whether the colours are on a logarithmic scale, if the user has said.
    pub log: Option<bool>,
    /// In each cell, in place of the study's.
    pub samples: Option<u64>,
}

fn put(key: &str, value: &Value) -> Result<Override> {
    Ok(Override::Put { key: key.to_owned(), value: Literal::from_json(value)? })
}

impl Side {
    /// The distance between two cells, over the size of the numbers that it must not be lost in. Near zero those are
    /// still as large as the study's own range.
    fn fineness(&self, input: &Input) -> f64 {
        let intervals = (self.points - 1) as f64;
        if input.is_log {
            return (self.to / self.from).ln().abs() / intervals;
        }
        let size = [self.from, self.to, input.side.from, input.side.to]
            .map(f64::abs)
            .into_iter()
            .fold(0.0, f64::max);
        (self.to - self.from).abs() / intervals / size
    }

    /// The same stretch, with cells about `stride` times as wide.
    fn coarser(&self, input: &Input, stride: u64) -> Self {
        let points = self.points.div_ceil(stride).max(2);
        let inset = (self.points as f64 / points as f64 - 1.0) / 2.0 / (self.points - 1) as f64;
        let at = |share: f64| {
            if input.is_log {
                self.from * (self.to / self.from).powf(share)
            } else {
                self.from + share * (self.to - self.from)
            }
        };
        Self { input: self.input.clone(), from: at(inset), to: at(1.0 - inset), points }
    }
}

/// A view of one subject, found sound.
pub struct Viewed<'a> {
    pub subject: &'a Subject,
    pub view: &'a View,
    /// The precision that the zoom calls for, if the study's might not serve.
    pub raised: Option<Precision>,
}

impl<'a> Viewed<'a> {
    pub fn new(subject: &'a Subject, view: &'a View, device: &DeviceChoice) -> Result<Self> {
        for key in view.values.keys() {
            subject.input(key)?;
        }
        let Some(Plane { sides, .. }) = &view.map else { return Ok(Self { subject, view, raised: None }) };
        if subject.study.fit.is_some() {
            return Err(Error::Input(
                "a study with [fit] has no map: explore the study that its fit makes".to_owned(),
            ));
        }
        if sides[0].input == sides[1].input {
            return Err(Error::Input("a map needs two different inputs".to_owned()));
        }
        let mut fineness = f64::INFINITY;
        for side in sides {
            let input = subject.input(&side.input)?;
            if !(2..=MapPlot::MAX_CELLS).contains(&side.points) {
                return Err(Error::Input(format!(
                    "a map has from 2 to {} cells along a side",
                    MapPlot::MAX_CELLS
                )));
            }
            if input.is_own_side && *side == input.side {
                continue;
            }
            if side.fineness(input) < FINEST * Precision::F64.rounding() {
                return Err(Error::Input(format!(
                    "f64 cannot tell these values of `{}` apart: zoom out",
                    input.name
                )));
            }
            fineness = fineness.min(side.fineness(input));
        }
        let resolves = |precision: Precision| fineness >= RESOLVED * precision.rounding();
        let own = subject.study.problem.solver.precision;
        let raised = if resolves(own) || own == Precision::F64 {
            None
        } else {
            let devices = device.fitting(&subject.study.problem)?;
            Some(wide_format(&devices, "for this zoom", || resolves(Precision::F32x2))?)
        };
        Ok(Self { subject, view, raised })
    }

    /// Whether even f64 has cells so close that rounding shows.
    pub fn is_at_the_limit(&self) -> bool {
        self.view.map.iter().flat_map(|plane| &plane.sides).any(|side| {
            let fineness = self.subject.input(&side.input).map(|input| side.fineness(input));
            fineness.is_ok_and(|fineness| fineness < RESOLVED * Precision::F64.rounding())
        })
    }

    pub fn study(&self) -> Result<Study> {
        let mut study = self.coarser(1)?;
        study.warnings.extend(self.chain_warning());
        Ok(study)
    }

    /// Along a carried axis a cell depends on all the points before it, so another stretch of the axis is another experiment.
    fn chain_warning(&self) -> Option<String> {
        let plane = self.view.map.as_ref()?;
        let input = self.subject.inputs.iter().find(|input| input.is_carried)?;
        let name = &input.name;
        match plane.sides.iter().find(|side| side.input == input.key) {
            Some(side) if input.is_own_side && side.from == input.side.from => None,
            Some(_) => Some(format!(
                "the sweep of `{name}` starts from [initial] at this map's first cell and goes one way, so it may be on \
                 another branch than the study's"
            )),
            None => Some(format!(
                "`{name}` is held at one value, so nothing is carried: each cell starts from [initial], and may be on \
                 another branch than the study's sweep"
            )),
        }
    }

    /// The same with every parameter's slider as if it had been moved, and put back.
    pub fn with_sliders_moved(&self) -> Result<Study> {
        self.read(1, true)
    }

    /// For a preview: with a map's cells `stride` times as wide, or else with `stride` times fewer samples or points.
    pub fn coarser(&self, stride: u64) -> Result<Study> {
        self.read(stride, self.view.values.keys().any(|key| key.starts_with("parameters.")))
    }

    fn read(&self, stride: u64, varies_parameters: bool) -> Result<Study> {
        let mut common = match &self.view.map {
            Some(plane) => self.of_plane(plane, stride)?,
            None => self.thinning(stride)?,
        };
        if let Some(precision) = self.raised {
            common.push(put("solver.precision", &precision.name().into())?);
        }
        // The study's own keys for its map, and inputs that vary, are each given up if this view cannot have them.
        let mut outcome = Err(Error::Interrupted);
        for may_vary in [true, false] {
            for plots in self.plots() {
                let plots = plots.map(|plots| put("plot", &plots)).transpose()?;
                let overrides =
                    [self.of_sliders(may_vary, varies_parameters), common.clone(), Vec::from_iter(plots)];
                outcome = self.subject.with(&overrides.concat());
                if outcome.is_ok() {
                    return outcome;
                }
            }
        }
        outcome
    }

    /// Once one parameter has moved, all are inputs of the kernel, so that one kernel serves all their sliders. Until then
    /// the study runs as it is written, with its constants folded in.
    fn of_sliders(&self, may_vary: bool, varies_parameters: bool) -> Vec<Override> {
        let plane = self.view.map.as_ref();
        let is_mapped =
            |input: &Input| plane.is_some_and(|plane| plane.sides.iter().any(|side| side.input == input.key));
        let mut overrides = Vec::new();
        for input in self.subject.inputs.iter().filter(|input| !is_mapped(input)) {
            let moved = self.view.values.get(&input.key).copied();
            let held = if input.is_swept { plane.and(moved.or(input.value)) } else { moved };
            let is_varied = may_vary && input.can_vary;
            match (held, input.value) {
                (Some(value), _) if is_varied => overrides.push(input.varied_at(value)),
                (Some(value), _) => {
                    overrides.push(Override::Put { key: input.key.clone(), value: Literal::Number(value) })
                }
                (None, Some(value))
                    if is_varied && varies_parameters && input.is_parameter() && !input.is_swept =>
                {
                    overrides.push(input.varied_at(value));
                }
                _ => {}
            }
        }
        overrides
    }

    fn of_plane(&self, plane: &Plane, stride: u64) -> Result<Vec<Override>> {
        let mut overrides = Vec::new();
        for side in &plane.sides {
            let input = self.subject.input(&side.input)?;
            // A slider may move the ends of the study's own axis.
            if stride == 1 && input.is_own_side && *side == input.side && self.view.values.is_empty() {
                continue;
            }
            let Side { from, to, points, .. } =
                if stride == 1 { side.clone() } else { side.coarser(input, stride) };
            let mut axis = json!({ "from": from, "to": to, "points": points });
            for (key, _) in
                [("log", input.is_log), ("carry", input.is_carried)].into_iter().filter(|flag| flag.1)
            {
                axis[key] = true.into();
            }
            overrides.push(put(&input.key, &axis)?);
        }
        let study = &self.subject.study;
        let is_mapped = |key: &Option<&str>| plane.sides.iter().any(|side| Some(side.input.as_str()) == *key);
        match (study.problem.ensemble.samples, plane.samples) {
            // The axes have taken the place of all that was random.
            (Some(_), _) if self.subject.draws().iter().all(is_mapped) => {
                overrides.push(Override::Remove("ensemble.samples".to_owned()));
            }
            (Some(_), Some(samples)) => overrides.push(put("ensemble.samples", &samples.into())?),
            _ => {}
        }
        overrides.extend(study.removals_of(&OTHER_SEARCHES));
        Ok(overrides)
    }

    /// Takes fewer samples or, failing that, fewer points of the longest axis.
    fn thinning(&self, stride: u64) -> Result<Vec<Override>> {
        let ensemble = &self.subject.study.problem.ensemble;
        let regular = self.subject.inputs.iter().filter(|input| input.is_own_side);
        let longest = regular.max_by_key(|input| input.side.points);
        Ok(match (ensemble.samples, longest) {
            _ if stride == 1 => Vec::new(),
            (Some(samples), _) if samples >= 8 * stride => {
                vec![put("ensemble.samples", &(samples / stride).into())?]
            }
            (_, Some(input)) if input.side.points >= 8 * stride => {
                vec![put(&format!("{}.points", input.key), &(input.side.points / stride).into())?]
            }
            _ => Vec::new(),
        })
    }

    /// What to put in place of the study's plots, with the best first. `None` keeps them.
    fn plots(&self) -> Vec<Option<Value>> {
        let subject = self.subject;
        let Some(plane) = &self.view.map else {
            return if subject.study.report.plots.is_empty() {
                vec![Some(self.usual_plots()), None]
            } else {
                vec![None]
            };
        };
        let is_basin = plane.column == BASINS;
        let name_of = |side: &Side| side.input.split_once('.').map_or("", |(_, name)| name).to_owned();
        let mut plain = Map::new();
        plain.insert("kind".to_owned(), if is_basin { "basin" } else { "map" }.into());
        plain.extend(
            ["x", "y"]
                .into_iter()
                .zip(&plane.sides)
                .map(|(key, side)| (key.to_owned(), name_of(side).into())),
        );
        plain.extend((!is_basin).then(|| ("color".to_owned(), plane.column.as_str().into())));

        if !subject.study.report.carries_study() {
            plain.insert("carry_study".to_owned(), false.into());
        }

        let maps = subject.stated_maps();
        let take = |plot: &mut Map<String, Value>, own: &Map<String, Value>, keys: &[&str]| {
            plot.extend(keys.iter().filter_map(|&key| Some((key.to_owned(), own.get(key)?.clone()))));
        };
        let mut colored = plain.clone();
        let is_alike = |own: &&Map<String, Value>| {
            own["kind"] == plain["kind"] && (is_basin || own.get("color") == plain.get("color"))
        };
        if let Some(own) = maps.iter().find(is_alike) {
            take(&mut colored, own, &COLOR_KEYS);
            take(&mut colored, own, &["title"]);
        }
        let mut full = colored.clone();
        if let (Some(own), Some(map), Some(inputs)) = (maps.first(), subject.first_map(), subject.own_plane())
        {
            let axes = &subject.study.problem.ensemble.axes;
            let is_same = |side: usize| {
                inputs[side].key == plane.sides[side].input
                    && map.shown[side].name == axes[map.axes[side]].name
            };
            if is_same(0) && is_same(1) {
                take(&mut full, own, &PLANE_KEYS);
            }
        }
        let mut choices = vec![full, colored, plain];
        choices.dedup();
        for plot in &mut choices {
            plot.extend(plane.log.map(|log| ("log".to_owned(), log.into())));
        }
        choices.into_iter().map(|plot| Some(json!([plot]))).collect()
    }

    /// Paths, a section of each recorded event, and histograms.
    fn usual_plots(&self) -> Value {
        let problem = &self.subject.study.problem;
        let layout = problem.ode.layout();
        let names = problem.state_names();
        let shown = layout.coordinates().chain(layout.first_order()).filter(|k| layout.own().contains(k));
        let paths: Vec<&String> = shown.take(USUAL_PATHS).map(|k| &names[k]).collect();
        let mut plots = vec![if problem.ensemble.trajectories() > 1 {
            // Colours tell the trajectories apart, so each component needs a panel.
            let panels: Vec<Value> = paths.iter().map(|name| json!({ "y": name })).collect();
            json!({ "kind": "path", "name": "paths", "panel": panels })
        } else {
            json!({ "kind": "path", "name": "paths", "y": paths })
        }];
        for event in problem.events.iter().filter(|event| event.has_table()) {
            // The last coordinate, since the first is the likeliest to lie on the event's surface.
            let across = layout.coordinates().last().unwrap_or(0);
            plots.push(match layout.velocities().last().or(layout.own().nth(1)) {
                Some(up) => {
                    json!({ "kind": "section", "event": event.name, "x": names[across], "y": names[up] })
                }
                None => json!({ "kind": "return", "event": event.name, "y": names[across] }),
            });
        }
        if problem.ensemble.trajectories() >= MIN_HISTOGRAM_TRAJECTORIES {
            let results = problem.columns();
            let is_result = |name: &String| {
                results.iter().any(|(known, column)| known == name && *column != Column::StoppedBy)
            };
            let columns = self.subject.columns().into_iter().filter(is_result).take(USUAL_HISTOGRAMS);
            plots.extend(columns.map(|column| json!({ "kind": "histogram", "x": column })));
        }
        plots.into()
    }

    /// The positions of a map's axes among those of its study.
    pub fn axes_in(&self, study: &Study) -> Option<[usize; 2]> {
        let [across, up] = self.view.map.as_ref()?.sides.each_ref().map(|side| {
            let input = self.subject.input(&side.input).ok()?;
            study.problem.ensemble.axes.iter().position(|axis| input.has_column(&axis.name))
        });
        Some([across?, up?])
    }
}
