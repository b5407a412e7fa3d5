//! What one panel's picture is told: its plan, and which trajectories are its own.

use super::figure::{Dimension, Label, Panel, Shading, Spacing, Ticks};
use super::{Finding, notation};
use crate::problem::Problem;
use crate::report::{AxisChoice, PanelPlan, Slice, TickChoice};
use crate::sampling::spread;

/// The starts that show whether all have one energy.
const TRIED: usize = 256;
const SAME_ENERGY: f64 = 1e-9;

#[derive(Clone, Copy)]
pub struct Brief<'p> {
    pub problem: &'p Problem,
    pub plan: &'p PanelPlan,
    /// The only trajectory, in a replay.
    pub replayed: Option<u64>,
}

fn dimension(choice: &AxisChoice, usual: Label) -> Dimension {
    let ticks = match choice.ticks {
        TickChoice::Numbers => Ticks::Numbers,
        TickChoice::Angles => Ticks::Angles,
        TickChoice::MultiplesOfPi => Ticks::MultiplesOfPi,
    };
    Dimension {
        label: notation::named(&choice.naming, usual),
        spacing: Spacing::of(choice.log),
        ticks,
        range: choice.range,
    }
}

impl Brief<'_> {
    pub fn trajectories(&self) -> u64 {
        let ensemble = &self.problem.ensemble;
        ensemble.trajectories() / self.plan.slice.map_or(1, |slice| ensemble.axes[slice.axis].points())
    }

    /// The least of its indices.
    pub fn first_index(&self) -> u64 {
        self.plan.slice.map_or(0, |slice| slice.point * self.problem.ensemble.stride(slice.axis))
    }

    /// The place of one of its trajectories among all of them.
    pub fn position_of(&self, index: u64) -> u64 {
        let Some(slice) = self.plan.slice else { return index };
        let span = self.problem.ensemble.span_of_axis(slice.axis);
        index / (span.stride * span.period) * span.stride + index % span.stride
    }

    /// Tells whether a row of a search's table is of its slice. All are, if the table does not have that input.
    pub fn owner_of_rows(&self, table: &Finding) -> impl Fn(usize) -> bool + use<> {
        let of_slice = self.plan.slice.map(|Slice { axis, point }| {
            let axis = &self.problem.ensemble.axes[axis];
            table
                .numbers(&axis.name)
                .into_iter()
                .map(|value| value == axis.value(point))
                .collect::<Vec<bool>>()
        });
        move |row| of_slice.as_ref().and_then(|rows| rows.get(row)).is_none_or(|&is_own| is_own)
    }

    /// Up to `count` of its independent trajectories, in ascending order.
    pub fn spread(&self, count: usize) -> Vec<u64> {
        let ensemble = &self.problem.ensemble;
        let Some(Slice { axis, .. }) = self.plan.slice.filter(|_| self.replayed.is_none()) else {
            return self.replayed.map_or_else(|| ensemble.independent_spread(count), |index| vec![index]);
        };
        let span = ensemble.span_of_axis(axis);
        let index = |k: u64| {
            ensemble.independent_near(
                k / span.stride * span.stride * span.period + self.first_index() + k % span.stride,
            )
        };
        let mut indices: Vec<u64> = spread(self.trajectories(), count).into_iter().map(index).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// An empty panel whose axes have these labels, unless the study has its own.
    pub fn panel(&self, x: Label, y: Label) -> Panel {
        let plan = self.plan;
        let value =
            plan.slice.map(|slice| notation::point_of(&self.problem.ensemble.axes[slice.axis], slice.point));
        Panel {
            title: plan.title.as_deref().map(Label::from).or(value).unwrap_or_default(),
            axes: [dimension(&plan.axes[0], x), dimension(&plan.axes[1], y)],
            is_equal: plan.is_equal,
            has_like_axes: plan.has_like_axes,
            ..Panel::default()
        }
    }

    pub fn shading(&self, usual: Label) -> Shading {
        let color = &self.plan.color;
        Shading {
            label: notation::named(&color.naming, usual),
            colormap: color.colormap,
            log: color.log,
            range: color.range,
            center: color.center,
            keeps_outliers: false,
        }
    }

    /// What tells one trajectory from the panel's others.
    pub fn label_of(&self, index: u64) -> Label {
        let ensemble = &self.problem.ensemble;
        let swept = (0..ensemble.axes.len()).filter(|&axis| {
            ensemble.axes[axis].points() > 1 && self.plan.slice.is_none_or(|slice| slice.axis != axis)
        });
        let points = swept.map(|axis| {
            notation::point_of(
                &ensemble.axes[axis],
                index / ensemble.stride(axis) % ensemble.axes[axis].points(),
            )
        });
        let sample = ensemble.samples.map(|_| format!("sample {}", ensemble.sample(index)).into());
        Label::joined(points.chain(sample), ", ")
    }

    /// Says how many of its trajectories are drawn, if not all.
    pub fn share_drawn(&self, drawn: usize) -> Option<String> {
        ((drawn as u64) < self.trajectories())
            .then(|| format!("{drawn} of {} trajectories", self.trajectories()))
    }

    /// The energy, if it is conserved, is the same for all, and is not the panel's title already.
    pub fn energy(&self) -> Option<Label> {
        let problem = self.problem;
        problem.conserved.iter().find(|(name, _)| name.starts_with("energy"))?;
        let energy = problem.started(&[problem.ode.system().energy(&problem.graph)])[0];
        let mut values = problem.evaluate(energy, &problem.inputs(self.spread(TRIED)));
        values.retain(|value| value.is_finite());
        let first = *values.first()?;
        let is_same =
            |value: f64| (value - first).abs() <= SAME_ENERGY * first.abs().max(f64::EPSILON.sqrt());
        let is_title = self.plan.title.is_none()
            && self
                .plan
                .slice
                .is_some_and(|slice| is_same(problem.ensemble.axes[slice.axis].value(slice.point)));
        let shown = if is_same(0.0) { 0.0 } else { first };
        (values.into_iter().all(is_same) && !is_title)
            .then(|| Label::from("energy ").then(notation::number(shown)))
    }
}
