//! The kinds of plot that draw trajectories as they go.

use super::reader::{Reader, at_least_one, column};
use crate::document::Item;
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::{Column, HostFormula, Named, Reduction};
use crate::report::{PathPlot, PlotKind, Running, SpacePlot, SpectrumPlot};
use crate::study::defaults;

impl Reader<'_> {
    fn after(&self) -> Result<Option<Expr>> {
        let Some(item) = self.table.get("after") else { return Ok(None) };
        let after = self.scope().constant(item)?;
        let solver = &self.problem().solver;
        if let [Some(start), Some(after), Some(until)] =
            [solver.start, after, solver.until].map(|e| self.scope().folded_value(e))
            && (after - until) * (until - start).signum() >= 0.0
        {
            return Err(item.error(format!("the run ends at t = {until}, so nothing would be drawn")));
        }
        Ok(Some(after))
    }

    fn require_common_times(&self, what: &str) -> Result<()> {
        let problem = self.problem();
        let is_fixed = |time: Expr| problem.graph.value(self.within_panel(time)).is_some();
        if is_fixed(problem.solver.start) && is_fixed(problem.solver.until) {
            return Ok(());
        }
        Err(self.table.error(format!("{what} needs all trajectories to have the same `start` and `until`")))
    }

    pub fn path(&self) -> Result<PlotKind> {
        let x = self
            .table
            .optional("x", |item| self.expression(item))?
            .unwrap_or(Named::new("t", self.scope().state.time));
        let y = self.expressions(self.table.require("y", "y = \"x'\"")?)?;
        Ok(PlotKind::Path(PathPlot { x, y, after: self.after()? }))
    }

    pub fn space(&self) -> Result<PlotKind> {
        let axis = |key: &str| self.expression(self.required(key)?);
        let view = self.table.optional("view", |item| match self.scope().fixed_array(item)?[..] {
            [azimuth, elevation] if azimuth.abs() <= 360.0 && elevation.abs() <= 90.0 => {
                Ok([azimuth, elevation])
            }
            _ => Err(item.expected("[azimuth, elevation] in degrees, within 360 and 90, as in [-60, 25]")),
        })?;
        Ok(PlotKind::Space(SpacePlot {
            axes: [axis("x")?, axis("y")?, axis("z")?],
            z_naming: self.naming("z")?,
            view: view.unwrap_or(defaults::VIEW),
            after: self.after()?,
        }))
    }

    pub fn band(&self) -> Result<PlotKind> {
        self.require_common_times("a band")?;
        Ok(PlotKind::Band(self.expression(self.required("y")?)?))
    }

    pub fn ensemble(&self) -> Result<PlotKind> {
        self.require_common_times("a plot of the ensemble")?;
        let color = self.table.optional("color", |item| match column(self.problem(), item) {
            Ok((name, Column::Input(k))) => Ok(Named::new(&name, self.problem().ensemble.varied[k].symbol)),
            _ => self.expression(item),
        })?;
        Ok(PlotKind::Ensemble {
            x: self.expression(self.required("x")?)?,
            y: self.expression(self.required("y")?)?,
            color,
        })
    }

    pub fn spectrum(&self) -> Result<PlotKind> {
        let y = self.expressions(self.required("y")?)?;
        let along = self.table.optional("x", |item| self.swept_axis(item))?;
        let misplaced: &[&str] = if along.is_some() {
            &["log_x", "log_y"]
        } else {
            &["range", "colormap", "color_label", "color_unit"]
        };
        if let Some(item) = misplaced.iter().find_map(|key| self.table.get(key)) {
            let form = if along.is_some() { "a map along `x`" } else { "lines, with no `x`" };
            return Err(item.key_error(format!("these spectra are drawn as {form}: remove this")));
        }
        if along.is_some() && (y.len() > 1 || self.swept_axes().len() > 1) {
            return Err(self.table.error("spectra along a sweep are of one expression and one swept input: give a second input to `each`"));
        }
        let unit = self.table.optional("per", |item| {
            let expr = self.scope().constant(item)?;
            if self.scope().folded_value(expr).is_some_and(|value| value <= 0.0) {
                return Err(item.expected("a positive frequency"));
            }
            Ok(Named {
                name: item.text().map_or_else(
                    |_| self.scope().fixed(item).map(|value| value.to_string()),
                    |text| Ok(text.to_owned()),
                )?,
                expr,
            })
        })?;
        Ok(PlotKind::Spectrum(SpectrumPlot { y, after: self.after()?, unit, along }))
    }

    pub fn convergence(&self) -> Result<PlotKind> {
        let items = at_least_one(self.required("y")?)?;
        Ok(PlotKind::Convergence(items.iter().map(|item| self.running(item)).collect::<Result<_>>()?))
    }

    fn running(&self, item: &Item) -> Result<Running> {
        let problem = self.problem();
        let field = column(problem, item)?;
        let refusal = item.error(format!(
            "`{}` cannot be followed in time. This plot takes a Lyapunov exponent, MEGNO, SALI, GALI, or a measure that is a \
             `mean`, an `rms`, an `integral`, a `max` or a `min`",
            field.0
        ));
        let Column::Measure(position) = field.1 else { return Err(refusal) };
        let measure = &problem.measures[position];
        let formula = problem.postprocessing.formulas.iter().find(|(known, _)| *known == position);
        let expr = match formula {
            Some((_, HostFormula::ByEnding(formulas))) => formulas[0],
            None if measure.reduction.is_integral() || measure.reduction.is_extreme() => measure.expr,
            _ => return Err(refusal),
        };
        let g = &*problem.graph;
        let expr = g.substitute(expr, &problem.ode.modes_from_state(g));
        let saved = [vec![problem.ode.time()], problem.ode.components(), problem.ensemble.symbols()].concat();
        if g.symbols_in(&[problem.fold(expr)]).iter().any(|symbol| !saved.contains(symbol)) {
            return Err(refusal);
        }
        let reduction = if formula.is_some() { Reduction::End } else { measure.reduction };
        Ok(Running { field, expr, reduction, after: measure.after })
    }
}
