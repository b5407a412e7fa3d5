//! One text of a study, read: what can be moved, what can be mapped, and which view comes first.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::original::{Original, StudyFile, checksum};
use crate::document::{Literal, Override};
use crate::error::{Error, Result};
use crate::problem::{AttractorSearch, Column};
use crate::report::{MapPlot, PlotKind};
use crate::sampling::{Axis, Source, Spacing};
use crate::study::{InputKind, StatedInput, Study};

/// Sliders go to this many parameters, and to this many starts.
const MAX_SLIDERS: usize = 24;
/// The cells along a side that is no regular axis of the study.
const USUAL_POINTS: u64 = 256;
/// The column that shows which event stopped each trajectory.
pub const BASINS: &str = "stopped_by";

/// One direction of a map. `from` and `to` are the middles of its first and last cells.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Side {
    /// The input's key.
    pub input: String,
    pub from: f64,
    pub to: f64,
    pub points: u64,
}

#[derive(Serialize)]
pub struct Input {
    pub key: String,
    pub name: String,
    /// As it would first lie along a map.
    pub side: Side,
    pub is_log: bool,
    /// Whether the study sweeps it. A map of other inputs holds it at one value.
    pub is_swept: bool,
    /// Where its slider starts. `None` for a draw or a formula, and past the last slider.
    pub value: Option<f64>,
    /// The values of an axis that lists them.
    pub listed: Option<Vec<f64>>,
    /// Whether it can be an input of the kernel. A size, a tolerance or the end of an axis cannot.
    pub can_vary: bool,
    /// Whether `side` is exactly the study's axis.
    #[serde(skip)]
    pub is_own_side: bool,
    #[serde(skip)]
    pub is_carried: bool,
}

pub struct Subject {
    pub original: Arc<Original>,
    pub text: String,
    pub study: Study,
    pub inputs: Vec<Input>,
}

impl Input {
    pub fn is_parameter(&self) -> bool {
        self.key.starts_with("parameters.")
    }

    /// Whether a column or an axis of this name holds its values.
    pub fn has_column(&self, name: &str) -> bool {
        let suffixes: &[&str] = if self.is_parameter() { &[""] } else { &["_start", "_first"] };
        suffixes.iter().any(|suffix| name.strip_suffix(suffix) == Some(&self.name))
    }

    fn new(study: &Study, StatedInput { key, name, kind }: StatedInput) -> Self {
        let ensemble = &study.problem.ensemble;
        let around = |value: f64| {
            if value == 0.0 { [-1.0, 1.0] } else { [value - value.abs() / 2.0, value + value.abs() / 2.0] }
        };
        let side = |[from, to]: [f64; 2]| {
            let [from, to] = if from == to { around(from) } else { [from, to] };
            Side { input: key.clone(), from, to, points: USUAL_POINTS }
        };
        let mut input = Self {
            key: key.clone(),
            name,
            side: side([0.0; 2]),
            is_log: false,
            is_swept: false,
            value: None,
            listed: None,
            can_vary: false,
            is_own_side: false,
            is_carried: false,
        };
        match kind {
            InputKind::Constant(value) => {
                input.side = side([value; 2]);
                input.value = Some(value);
            }
            InputKind::Other(ends) => input.side = side(ends),
            InputKind::Axis(k) => {
                let axis: &Axis = &ensemble.axes[k];
                let points = axis.points();
                input.is_swept = true;
                input.is_carried = ensemble.carry.as_ref().is_some_and(|carry| carry.axis == k);
                match &axis.spacing {
                    &Spacing::Regular { log, .. } => {
                        let ends = [axis.value(0), axis.value(points - 1)];
                        input.side = side(ends);
                        input.is_log = log;
                        input.value = Some(axis.value(points / 2));
                        if ends[0] != ends[1] {
                            input.side.points = points.min(MapPlot::MAX_CELLS);
                            input.is_own_side = points <= MapPlot::MAX_CELLS;
                        }
                    }
                    Spacing::Listed(values) => {
                        let mut sorted = values.to_vec();
                        sorted.sort_unstable_by(f64::total_cmp);
                        sorted.dedup();
                        input.side = side([sorted[0], sorted[sorted.len() - 1]]);
                        input.value = Some(values[0]);
                        input.listed = (sorted.len() <= USUAL_POINTS as usize).then_some(sorted);
                    }
                }
            }
        }
        input
    }

    /// Makes it an axis of one point. The kernel then reads its value, where it would have a constant folded in.
    pub fn varied_at(&self, value: f64) -> Override {
        let values = Literal::Array(vec![Literal::Number(value)]);
        Override::Put { key: self.key.clone(), value: Literal::Table(vec![("values".to_owned(), values)]) }
    }
}

impl Subject {
    pub fn read(original: Arc<Original>, text: Option<&str>) -> Result<Self> {
        let text = text.unwrap_or(&original.text).to_owned();
        let study = original.study.read_edited(&text, &[])?;
        let mut inputs: Vec<Input> =
            study.stated_inputs()?.into_iter().map(|stated| Input::new(&study, stated)).collect();
        for is_parameter in [true, false] {
            let constants = inputs.iter_mut().filter(|input| !input.is_swept && input.value.is_some());
            for input in constants.filter(|input| input.is_parameter() == is_parameter).skip(MAX_SLIDERS) {
                input.value = None;
            }
        }
        let mut subject = Self { original, text, study, inputs };
        subject.find_what_can_vary();
        Ok(subject)
    }

    /// What is drawn for each sample: the key of each input, and `None` for each noise.
    pub fn draws(&self) -> Vec<Option<&str>> {
        let drawn =
            self.study.problem.ensemble.varied.iter().filter(|input| matches!(input.source, Source::Draw(_)));
        let key = |name: &str| {
            self.inputs.iter().find(|input| input.has_column(name)).map(|input| input.key.as_str())
        };
        drawn.map(|input| key(&input.name)).collect()
    }

    /// A search takes any axis for a sweep, and compiles kernels of its own anyway.
    pub fn has_search(&self) -> bool {
        !self.study.report.finding_names().is_empty()
    }

    fn find_what_can_vary(&mut self) {
        if self.has_search() {
            return;
        }
        let is_read = |chosen: &[usize]| {
            let varied = |&k: &usize| self.inputs[k].value.map(|value| self.inputs[k].varied_at(value));
            self.with(&chosen.iter().filter_map(varied).collect::<Vec<_>>()).is_ok()
        };
        let is_constant = |input: &Input| !input.is_swept && input.value.is_some();
        let mut chosen: Vec<usize> = (0..self.inputs.len())
            .filter(|&k| is_constant(&self.inputs[k]) && self.inputs[k].is_parameter())
            .collect();
        if !is_read(&chosen) {
            for k in std::mem::take(&mut chosen) {
                chosen.push(k);
                if !is_read(&chosen) {
                    chosen.pop();
                }
            }
        }
        for (k, input) in self.inputs.iter_mut().enumerate() {
            input.can_vary = input.is_swept || !input.is_parameter() || chosen.contains(&k);
        }
    }

    pub fn with(&self, overrides: &[Override]) -> Result<Study> {
        self.original.study.read_edited(&self.text, overrides)
    }

    pub fn input(&self, key: &str) -> Result<&Input> {
        let found = self.inputs.iter().find(|input| input.key == key);
        found.ok_or_else(|| Error::Input(format!("the study has no input `{key}`")))
    }

    /// The keys of each of the study's maps, with those that it inherits from its figure.
    pub fn stated_maps(&self) -> Vec<Map<String, Value>> {
        let listed = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
        let mut maps = Vec::new();
        for plot in listed(&self.study.recipe.study["plot"]) {
            for panel in listed(&plot["panel"]) {
                let mut keys = plot.as_object().cloned().unwrap_or_default();
                keys.extend(panel.as_object().cloned().unwrap_or_default());
                if keys.get("kind").is_some_and(|kind| kind == "map" || kind == "basin") {
                    maps.push(keys);
                }
            }
        }
        maps
    }

    pub fn first_map(&self) -> Option<&MapPlot> {
        let mut panels = self.study.report.plots.iter().flat_map(|plot| &plot.panels);
        panels.find_map(|panel| if let PlotKind::Map(map) = &panel.kind { Some(map) } else { None })
    }

    /// The inputs that its first map has across and up, or else those of its two longest axes.
    pub fn own_plane(&self) -> Option<[&Input; 2]> {
        let axes = &self.study.problem.ensemble.axes;
        let mut swept: Vec<usize> = (0..axes.len()).filter(|&k| axes[k].points() > 1).collect();
        swept.sort_by_key(|&k| std::cmp::Reverse(axes[k].points()));
        let longest = swept.first_chunk().map(|&[one, other]| [one.min(other), one.max(other)]);
        let [across, up] = self
            .first_map()
            .map(|map| map.axes)
            .or(longest)?
            .map(|k| self.inputs.iter().find(|input| input.is_swept && input.has_column(&axes[k].name)));
        Some([across?, up?])
    }

    /// What a map can show, with the likeliest first.
    pub fn columns(&self) -> Vec<String> {
        let problem = &self.study.problem;
        let is_diagnostic = problem.diagnostic_measures();
        let mut columns = problem.columns();
        columns.retain(|(_, column)| column.is_numeric() && !matches!(column, Column::Input(_)));
        columns.sort_by_key(|&(_, column)| match column {
            Column::Measure(k) if !is_diagnostic[k] => 0,
            Column::FirstHit(k) if problem.events[k].stop.is_some() => 1,
            Column::State(_) => 2,
            _ => 3,
        });
        let mut names: Vec<String> = columns.into_iter().map(|(name, _)| name).collect();
        if problem.ensemble.draws() > 1 {
            let averaged = names.iter().filter(|name| *name != AttractorSearch::COLUMN);
            names.extend(averaged.map(|name| format!("{name}_sd")).collect::<Vec<_>>());
        }
        if problem.events.iter().filter(|event| event.stop.is_some()).count() > 1 {
            names.push(BASINS.to_owned());
        }
        if let Some(map) = self.first_map() {
            let own = if map.is_basin { BASINS } else { &map.color.name };
            names.retain(|name| name != own);
            names.insert(0, own.to_owned());
        }
        names
    }

    /// What the page needs for its controls.
    pub fn outline(&self) -> Value {
        let study = &self.study;
        let question = self.text.lines().next().and_then(|line| line.strip_prefix('#')).unwrap_or("");
        let plane = self.own_plane();
        let saved = self.original.file.as_ref().and_then(StudyFile::text);
        json!({
            "kind": "outline",
            "name": study.recipe.name,
            "question": question.trim(),
            "original": self.original.text,
            "source": study.source().name,
            "file": self.original.file.as_ref().map(|file| &file.name),
            "saved": saved,
            "checksums": {
                "text": checksum(&self.text),
                "original": checksum(&self.original.text),
                "saved": saved.as_deref().map(checksum),
            },
            "inputs": self.inputs,
            "columns": self.columns(),
            "plane": plane.map(|inputs| inputs.map(|input| &input.key)),
            "opens_on_map": plane.is_some() && (self.first_map().is_some() || study.report.plots.is_empty()),
            "can_map": study.fit.is_none() && self.inputs.len() >= 2,
            "draws": self.draws(),
            "samples": study.problem.ensemble.samples,
            "trajectories_per_sample": study.problem.ensemble.table_rows() * study.problem.ensemble.design.rows(),
            "trajectories": study.problem.ensemble.trajectories(),
        })
    }
}
