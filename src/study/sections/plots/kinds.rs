//! The kinds of plot that draw the result table, the recorded hits, or a formula.

use super::reader::{Reader, at_least_one, column, is_named};
use crate::document::{Item, Value};
use crate::error::Result;
use crate::problem::{AttractorSearch, Column, Direction, Named, Role, Statistic, Trigger};
use crate::report::{CellField, ErrorStyle, HitSource, Levels, MapPlot, PlotKind, Report, Tint};
use crate::study::defaults;

const MAX_BINS: u64 = 1000;
const MAX_HUES: usize = 8;
/// The recordings that a picture of a fit has side by side.
const MAX_RECORDINGS: usize = 6;
const MAX_LINES: u64 = 16;
const MAX_LAG: u64 = 1000;
pub const MAX_LEVELS: usize = 100;

pub fn first_recordings(fit: &Item) -> Vec<usize> {
    (0..fit.list("data").len().min(MAX_RECORDINGS)).collect()
}

impl Reader<'_> {
    pub fn fit(&self) -> Result<PlotKind> {
        let fit =
            self.shared.root.get("fit").ok_or_else(|| self.table.error("the study has no [fit] to draw"))?;
        let Some(list) = self.table.get("recordings") else {
            return Ok(PlotKind::Fit { recordings: first_recordings(fit) });
        };
        if at_least_one(list)?.len() > MAX_RECORDINGS {
            return Err(list.error(format!("a picture shows at most {MAX_RECORDINGS} recordings")));
        }
        let mut recordings = Vec::new();
        for item in list.one_or_many() {
            recordings.push(self.scope().count(item, 1, fit.list("data").len() as u64)? as usize - 1);
        }
        Ok(PlotKind::Fit { recordings })
    }

    pub fn map(&self, is_basin: bool) -> Result<PlotKind> {
        let table = self.table;
        let events = &self.problem().events;
        let color = match table.get("color") {
            None if is_basin => {
                CellField { name: "t".to_owned(), column: Column::Time, statistic: Statistic::Mean }
            }
            _ => self.cell_field(table.require("color", "color = \"t\"")?)?,
        };
        if is_basin && color.statistic != Statistic::Mean {
            return Err(
                table.error(format!("a basin is darkened by a column; for `{}`, use a map", color.name))
            );
        }
        let stops = events.iter().filter(|event| event.stop.is_some()).count();
        if is_basin && !(1..=MAX_HUES).contains(&stops) {
            let why = format!(
                "a basin has a hue for each event with `stop`, so it needs from 1 to {MAX_HUES} of them"
            );
            return Err(table.error(why));
        }
        let is_of_attractors = color.name == AttractorSearch::COLUMN
            && !is_basin
            && events.iter().any(|event| event.role == Role::Sampler);
        let mut bar_keys =
            ["log", "range", "colormap", "center"].into_iter().filter_map(|key| table.get(key));
        if is_of_attractors && let Some(item) = bar_keys.next() {
            return Err(
                item.error("a map of attractors has a colour for each, and no colour bar: remove this")
            );
        }
        let [first, second] = self.swept_axes()[..] else { return Ok(PlotKind::Impossible(color.name)) };
        let mut axes = [first, second];
        let mut shown = axes.map(|axis| self.input_of(axis));
        for (side, key) in ["x", "y"].into_iter().enumerate() {
            let Some(item) = table.get(key) else { continue };
            let (position, named) = self.along_one_of(axes, item)?;
            if position < side && table.get("x").is_some() {
                return Err(item.error("this axis is already `x`"));
            }
            axes.swap(side, position);
            shown.swap(side, position);
            shown[side] = named;
        }
        Ok(PlotKind::Map(MapPlot { axes, shown, color, is_basin, is_of_attractors }))
    }

    /// Which of a map's axes `item` names, or gives a formula of; and that formula.
    fn along_one_of(&self, pair: [usize; 2], item: &Item) -> Result<(usize, Named)> {
        let problem = self.problem();
        let axes = &problem.ensemble.axes;
        let name = item.text()?;
        if let Some(position) = pair.iter().position(|&k| is_named(&axes[k], name)) {
            return Ok((position, self.input_of(pair[position])));
        }
        let wanted =
            format!("`{}` or `{}`, or a formula of one of them", axes[pair[0]].name, axes[pair[1]].name);
        let named = match column(problem, item) {
            Ok((name, Column::Input(k))) => Named::new(&name, problem.ensemble.varied[k].symbol),
            _ => {
                let typed = self.expression(item).map_err(|_| item.expected(&wanted))?;
                let expr = problem.started(&[typed.expr])[0];
                let input = problem.ensemble.shown().iter().find(|input| input.symbol == expr);
                Named { name: input.map_or(typed.name, |input| input.name.clone()), expr }
            }
        };
        let used = problem.graph.symbols_in(&[self.within_panel(named.expr)]);
        let position = pair.iter().position(|&axis| used == [self.input_of(axis).expr]);
        Ok((position.ok_or_else(|| item.expected(&wanted))?, named))
    }

    pub fn section(&self) -> Result<PlotKind> {
        self.hits(self.expression(self.required("x")?)?)
    }

    /// A section whose `x` is by default a swept input.
    pub fn bifurcation(&self) -> Result<PlotKind> {
        if self.table.get("x").is_some() {
            return self.section();
        }
        if self.swept_axes().is_empty() && self.shared.sources.searches.follow().is_some() {
            return Err(self
                .table
                .error("this plot needs a swept input; with none, use kind = \"branches\""));
        }
        self.hits(self.input_of(self.main_axis()?))
    }

    pub fn return_map(&self) -> Result<PlotKind> {
        let source = self.hit_source()?;
        let lag =
            self.table.optional("lag", |item| self.scope().count(item, 1, MAX_LAG))?.unwrap_or(1) as usize;
        let event = &self.problem().events[source.event];
        if lag >= event.record {
            return Err(self.table.error(format!(
                "this plot needs `record` of `{}` to be at least {}",
                event.name,
                lag + 1
            )));
        }
        Ok(PlotKind::Return { source, y: self.expression(self.required("y")?)?, lag })
    }

    fn hits(&self, x: Named) -> Result<PlotKind> {
        Ok(PlotKind::Hits { source: self.hit_source()?, x, y: self.expression(self.required("y")?)? })
    }

    fn hit_source(&self) -> Result<HitSource> {
        let event = self.recorded_event()?;
        let tint = |item: &Item| match column(self.problem(), item) {
            Ok(field) if !matches!(field.1, Column::State(_) | Column::Time) => Ok(Tint::Column(field)),
            _ => self.expression(item).map(Tint::Formula),
        };
        Ok(HitSource { event, color: self.table.optional("color", tint)?, condition: self.condition(event) })
    }

    /// When an event is hit, in the study's own formula.
    fn condition(&self, event: usize) -> [String; 3] {
        let event = &self.problem().events[event];
        let table = self.shared.root.get("events").and_then(|events| events.get(&event.name));
        let typed = |key: &str| match &table.filter(|table| table.counters.is_empty())?.get(key)?.value {
            Value::Text(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let phrase = match &event.trigger {
            Trigger::Crossing { direction, modulo, .. } => typed("crossing").map(|formula| {
                let verb = match direction {
                    Direction::Up => "rises through",
                    Direction::Down => "falls through",
                    Direction::Both => "passes",
                };
                let level = if modulo.is_some() { "0 and its repeats" } else { "0" };
                ["hits where ".to_owned(), formula, format!(" {verb} {level}")]
            }),
            Trigger::Every(_) => {
                typed("every").map(|formula| ["hits at intervals of ".to_owned(), formula, String::new()])
            }
            _ => typed("when").map(|formula| ["hits when ".to_owned(), formula, String::new()]),
        };
        phrase.unwrap_or_default()
    }

    pub fn branches(&self) -> Result<PlotKind> {
        let scope = self.scope();
        let Some(follow) = self.shared.sources.searches.follow() else {
            return Err(self
                .table
                .error("this plot draws branches, so [orbits] needs `follow`, or [equilibria] does"));
        };
        let parameters = self.shared.root.section("parameters")?;
        let declared = parameters.iter().find(|item| item.name == follow.name).expect("it is a parameter");
        let followed = Named { name: follow.name.clone(), expr: scope.symbols.parameter(declared) };
        let axis = |item: &Item| match &item.value {
            Value::Text(text) if text.trim() == "period" => {
                Ok(Named::new("period", scope.graph.symbol(Report::PERIOD)))
            }
            _ => self.expression(item),
        };
        let x = self.table.optional("x", axis)?.unwrap_or(followed);
        Ok(PlotKind::Branches { x, y: axis(self.required("y")?)? })
    }

    pub fn scatter(&self) -> Result<PlotKind> {
        let x = column(self.problem(), self.required("x")?)?;
        let y = column(self.problem(), self.required("y")?)?;
        Ok(PlotKind::Scatter {
            x,
            y,
            color: self.table.optional("color", |item| column(self.problem(), item))?,
        })
    }

    pub fn histogram(&self) -> Result<PlotKind> {
        let bins = self
            .table
            .optional("bins", |item| self.scope().count(item, 1, MAX_BINS))?
            .unwrap_or(defaults::BINS);
        Ok(PlotKind::Histogram { x: column(self.problem(), self.required("x")?)?, bins: bins as usize })
    }

    pub fn curve(&self) -> Result<PlotKind> {
        let axis = self.main_axis()?;
        let items = at_least_one(self.required("y")?)?;
        let y = items.iter().map(|item| self.cell_field(item)).collect::<Result<_>>()?;
        let errors = match self.table.get("error").filter(|item| item.text().is_ok()) {
            Some(item) => Some(item.choice(&[("bands", ErrorStyle::Bands), ("bars", ErrorStyle::Bars)])?),
            None => self
                .table
                .flag("error", self.shared.sources.has_cells && self.has_samples())?
                .then_some(ErrorStyle::Bands),
        };
        if errors.is_some() && !self.has_samples() {
            return Err(self
                .table
                .error("`error` is that of a mean over samples, so it needs `ensemble.samples`"));
        }
        let mut others = self.swept_axes();
        others.retain(|&k| k != axis);
        let lines = match others[..] {
            [] => None,
            [other] if self.problem().ensemble.axes[other].points() <= MAX_LINES => Some(other),
            _ => {
                let why = format!(
                    "a curve can have one other axis, of at most {MAX_LINES} points; for more, use a map"
                );
                return Err(self.table.error(why));
            }
        };
        Ok(PlotKind::Curve { axis, lines, y, errors })
    }

    pub fn contour(&self) -> Result<PlotKind> {
        let x = self.expression(self.required("x")?)?;
        let y = self.expression(self.required("y")?)?;
        let of = self
            .table
            .get("of")
            .cloned()
            .unwrap_or_else(|| self.table.with_value(Value::Text("energy()".to_owned())));
        let levels = match self.table.get("levels") {
            Some(item) if item.is_array() => Levels::Listed(self.levels(item)?),
            Some(item) => Levels::Count(self.scope().count(item, 1, MAX_LEVELS as u64)? as usize),
            None => Levels::Count(defaults::LEVELS),
        };
        for (axis, key) in [(&x, "x_range"), (&y, "y_range")] {
            if !self.shared.quantities.is_angle(axis.expr) {
                self.table.require(key, &format!("{key} = [-1, 1]"))?;
            }
        }
        let formula = self.on_plane(&of, [Some(x.expr), Some(y.expr)], true)?;
        let name =
            if self.table.get("of").is_some() { self.expression(&of)?.name } else { "energy".to_owned() };
        Ok(PlotKind::Contour { x, y, name, formula, levels })
    }

    pub fn sobol(&self) -> Result<PlotKind> {
        let sobol = self.shared.sources.sobol;
        let found = match self.table.optional("column", |item| column(self.problem(), item))? {
            Some(wanted) => sobol.iter().find(|field| **field == wanted),
            None => sobol.first(),
        };
        let field = found
            .ok_or_else(|| self.table.error("list this plot's column under `sobol` in [sensitivity]"))?;
        Ok(PlotKind::Sobol(field.clone()))
    }
}
