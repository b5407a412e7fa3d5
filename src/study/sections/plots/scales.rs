//! The keys for a panel's axes and its colour scale, and the defaults that follow from what they show.

use super::reader::Reader;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{Column, Statistic};
use crate::report::{
    AxisChoice, ColorChoice, Colormap, MapPlot, Naming, PanelPlan, PlotKind, TickChoice, Tint,
};

const COLORMAPS: [(&str, Colormap); 7] = [
    ("viridis", Colormap::Viridis),
    ("magma", Colormap::Magma),
    ("inferno", Colormap::Inferno),
    ("plasma", Colormap::Plasma),
    ("cividis", Colormap::Cividis),
    ("diverging", Colormap::Diverging),
    ("cyclic", Colormap::Cyclic),
];
const TICKS: [(&str, TickChoice); 2] = [("pi", TickChoice::MultiplesOfPi), ("numbers", TickChoice::Numbers)];
const SIDES: [&str; 2] = ["x", "y"];
/// The trajectories that show whether an input is ever positive.
const TRIED: usize = 1024;

/// What gives a panel its colours.
struct Colored<'k> {
    name: &'k str,
    expr: Option<Expr>,
}

fn is_exponent(name: &str) -> bool {
    name == "ftle" || name.strip_prefix("lyapunov_").is_some_and(|number| number.parse::<u32>().is_ok())
}

impl Reader<'_> {
    /// What a panel has across and up, where that is one formula.
    pub fn plane(&self, kind: &PlotKind) -> [Option<Expr>; 2] {
        let time = Some(self.scope().state.time);
        match kind {
            PlotKind::Map(map) => map.shown.each_ref().map(|named| Some(named.expr)),
            PlotKind::Path(path) => [Some(path.x.expr), (path.y.len() == 1).then(|| path.y[0].expr)],
            PlotKind::Space(space) => [Some(space.axes[0].expr), Some(space.axes[1].expr)],
            PlotKind::Band(y) => [time, Some(y.expr)],
            PlotKind::Convergence(_) => [time, None],
            PlotKind::Spectrum(spectrum) => [spectrum.along.map(|axis| self.input_of(axis).expr), None],
            PlotKind::Hits { x, y, .. }
            | PlotKind::Branches { x, y }
            | PlotKind::Ensemble { x, y, .. }
            | PlotKind::Contour { x, y, .. } => [Some(x.expr), Some(y.expr)],
            PlotKind::Return { y, .. } => [Some(y.expr); 2],
            PlotKind::Scatter { x, y, .. } => [x, y].map(|field| self.symbol_of(field.1)),
            PlotKind::Histogram { x, .. } => [self.symbol_of(x.1), None],
            PlotKind::Curve { axis, y, .. } => {
                let is_plain = y.len() == 1 && y[0].statistic == Statistic::Mean;
                [Some(self.input_of(*axis).expr), self.symbol_of(y[0].column).filter(|_| is_plain)]
            }
            PlotKind::Sobol(_) | PlotKind::Fit { .. } | PlotKind::Impossible(_) => [None; 2],
        }
    }

    pub fn naming(&self, prefix: &str) -> Result<Naming> {
        let text = |key: &str| {
            self.table.optional(&format!("{prefix}_{key}"), |item| item.text().map(str::to_owned))
        };
        Ok(Naming { label: text("label")?, unit: text("unit")? })
    }

    fn range(&self, key: &str, log_key: &str, log: bool) -> Result<Option<(f64, f64)>> {
        self.table.optional(key, |item| match self.scope().fixed_array(item)?[..] {
            [low, high] if low < high && (low > 0.0 || !log) => Ok((low, high)),
            [low, high] if low >= high => Err(item.error("expected [low, high], with the lower first")),
            _ => Err(item.expected(&format!("[low, high], both positive if `{log_key}` is set"))),
        })
    }

    pub fn set_scales(&self, panel: &mut PanelPlan) -> Result<()> {
        let quantities = self.shared.quantities;
        let plane = self.plane(&panel.kind);
        let usual_logs = match &panel.kind {
            PlotKind::Spectrum(spectrum) => [false, spectrum.along.is_none()],
            PlotKind::Convergence(_) => {
                let solver = &self.problem().solver;
                let is_negative =
                    |time: Expr| self.values(time).is_some_and(|times| times.iter().any(|&time| time < 0.0));
                [!is_negative(solver.start) && !is_negative(solver.until), false]
            }
            _ => [false; 2],
        };
        for (side, name) in SIDES.into_iter().enumerate() {
            let log_key = format!("log_{name}");
            let log = self.table.flag(&log_key, usual_logs[side])?;
            let is_angle = plane[side].is_some_and(|e| quantities.is_angle(e));
            let naming = self.naming(name)?;
            let is_in_radians = naming.unit.as_deref().is_none_or(|unit| unit.starts_with("rad"));
            let usual = if is_angle && is_in_radians { TickChoice::Angles } else { TickChoice::Numbers };
            let ticks = self.table.choice_or(&format!("{name}_ticks"), &TICKS, usual)?;
            let range = self.range(&format!("{name}_range"), &log_key, log)?;
            panel.axes[side] = AxisChoice { naming, log, range, ticks };
            if let (Some(item), Some(e), true) = (self.table.get(&log_key), plane[side], log)
                && !self.is_ever_positive(e)
            {
                panel.fault = Some(item.describe(&format!(
                    "`{name}` has no positive value, so it cannot be on a logarithmic scale"
                )));
            }
        }
        let has_one_unit =
            panel.axes[0].naming.unit.is_some() && panel.axes[0].naming.unit == panel.axes[1].naming.unit;
        panel.has_like_axes = match (&panel.kind, plane) {
            (PlotKind::Return { .. }, _) => true,
            (PlotKind::Curve { .. } | PlotKind::Band(_), _) => false,
            (PlotKind::Space(space), [Some(x), Some(y)]) => {
                [y, space.axes[2].expr].iter().all(|&other| quantities.are_alike([x, other]))
            }
            (_, [Some(x), Some(y)]) => has_one_unit || quantities.are_alike([x, y]),
            _ => has_one_unit,
        };
        if let Some(item) = self.table.get("equal") {
            panel.is_equal = Some(self.table.flag("equal", false)?);
            if panel.is_equal == Some(true) && panel.axes.iter().any(|axis| axis.log) {
                return Err(item.error("equal scales need linear axes"));
            }
        }
        match &panel.kind {
            PlotKind::Impossible(_) => {
                let why = format!(
                    "a map needs exactly two grid axes, but the study has {}",
                    self.swept_axes().len()
                );
                let advice = if self.swept_axes().len() == 3 { ": name the third in `each`" } else { "" };
                panel.fault = Some(self.table.describe(&(why + advice)));
            }
            PlotKind::Map(map) => {
                self.check_crop(&map.shown.each_ref().map(|named| named.expr), &panel.axes)?
            }
            _ => {}
        }
        panel.color = self.color(&panel.kind)?;
        if let (Some(item), Some(Colored { expr: Some(e), name })) =
            (self.table.get("log"), self.colored(&panel.kind))
            && panel.color.log
            && !self.is_ever_positive(e)
        {
            panel.fault = Some(item.describe(&format!(
                "`{name}` has no positive value, so it cannot be on a logarithmic scale"
            )));
        }
        Ok(())
    }

    /// The values of a formula of the inputs, for trajectories from all over the panel. `None` for any other formula.
    fn values(&self, e: Expr) -> Option<Vec<f64>> {
        let problem = self.problem();
        let e = self.within_panel(e);
        let inputs = problem.ensemble.symbols();
        let is_known = problem.graph.symbols_in(&[e]).iter().all(|symbol| inputs.contains(symbol))
            && problem.ensemble.carry.is_none();
        let mut indices = problem.ensemble.independent_spread(TRIED);
        indices.insert(0, 0);
        indices.push(problem.ensemble.trajectories() - 1);
        indices.dedup();
        is_known.then(|| problem.evaluate(e, &problem.inputs(indices)))
    }

    /// `false` only if that is known before the run.
    fn is_ever_positive(&self, e: Expr) -> bool {
        // The searches give a followed parameter other values than the study's own.
        self.shared.sources.searches.follow().is_some()
            || self.values(e).is_none_or(|values| values.iter().any(|&value| value > 0.0))
    }

    /// A map's range must hold some of its cells.
    fn check_crop(&self, shown: &[Expr; 2], axes: &[AxisChoice; 2]) -> Result<()> {
        for (side, name) in SIDES.into_iter().enumerate() {
            let (Some((low, high)), Some(item)) =
                (axes[side].range, self.table.get(&format!("{name}_range")))
            else {
                continue;
            };
            let Some(values) = self.values(shown[side]) else { continue };
            if values.iter().all(|&value| value < low) || values.iter().all(|&value| value > high) {
                return Err(item.error("the map has no cell in this range"));
            }
        }
        Ok(())
    }

    /// `None` if the panel has no colour scale of a stated quantity.
    fn colored<'k>(&self, kind: &'k PlotKind) -> Option<Colored<'k>> {
        let of_column = |name: &'k str, column: Column| Some(Colored { name, expr: self.symbol_of(column) });
        match kind {
            PlotKind::Map(map) if map.color.statistic == Statistic::Mean => {
                of_column(&map.color.name, map.color.column)
            }
            PlotKind::Map(map) => Some(Colored { name: &map.color.name, expr: None }),
            PlotKind::Hits { source, .. } | PlotKind::Return { source, .. } => match source.color.as_ref()? {
                Tint::Formula(named) => Some(Colored { name: &named.name, expr: Some(named.expr) }),
                Tint::Column((name, column)) => of_column(name, *column),
            },
            PlotKind::Scatter { color, .. } => {
                color.as_ref().and_then(|(name, column)| of_column(name, *column))
            }
            PlotKind::Ensemble { color, .. } => {
                color.as_ref().map(|named| Colored { name: &named.name, expr: Some(named.expr) })
            }
            PlotKind::Contour { name, .. } | PlotKind::Impossible(name) => Some(Colored { name, expr: None }),
            PlotKind::Spectrum(spectrum) => spectrum.along.map(|_| Colored { name: "", expr: None }),
            _ => None,
        }
    }

    fn color(&self, kind: &PlotKind) -> Result<ColorChoice> {
        let table = self.table;
        let Some(Colored { name, expr }) = self.colored(kind) else {
            let mut keys = ["log", "range", "colormap", "center", "color_label", "color_unit"].into_iter();
            return keys.find_map(|key| table.get(key)).map_or(Ok(ColorChoice::default()), |item| {
                Err(item.key_error("this is for the colour scale, so the plot needs `color`"))
            });
        };
        let log = table.flag("log", matches!(kind, PlotKind::Spectrum(_)))?;
        let range = self.range("range", "log", log)?;
        let center = table.optional("center", |item| match self.scope().fixed(item)? {
            center if log && center <= 0.0 => Err(item.expected("a positive number, since `log` is set")),
            center => Ok(center),
        })?;
        // A mean of angles, or a narrow spread of starts, says nothing on a scale of one turn.
        let ensemble = &self.problem().ensemble;
        let is_averaged = matches!(kind, PlotKind::Map(map) if ensemble.draws() * ensemble.table_rows() > 1
            || map.axes.iter().any(|&axis| ensemble.axes[axis].points() > MapPlot::MAX_CELLS));
        let is_turning = |e: Expr| self.shared.quantities.is_angle(e) && self.values(e).is_none();
        let usual = match kind {
            PlotKind::Map(map) if map.is_basin => Colormap::Shade,
            PlotKind::Spectrum(_) => Colormap::Magma,
            _ if center.is_some() || (is_exponent(name) && !log) => Colormap::Diverging,
            PlotKind::Ensemble { .. } => Colormap::Viridis,
            _ if expr.is_some_and(is_turning) && !log && range.is_none() && !is_averaged => Colormap::Cyclic,
            _ => Colormap::Viridis,
        };
        let colormap = table.choice_or("colormap", &COLORMAPS, usual)?;
        if let Some(item) = table.get("center").filter(|_| colormap != Colormap::Diverging) {
            return Err(item.key_error("only the colormap \"diverging\" has a centre"));
        }
        if let Some(item) = table.get("log").filter(|_| log && colormap == Colormap::Cyclic) {
            return Err(item.key_error("a cyclic scale cannot be logarithmic"));
        }
        let center = center.unwrap_or(if log { 1.0 } else { 0.0 });
        Ok(ColorChoice { naming: self.naming("color")?, colormap, log, range, center })
    }
}
