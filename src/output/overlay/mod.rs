//! What searches found, drawn over a plot's own data.
//!
//! A search keeps a table of states, and a table with each solution's inputs. A function for each [`Subject`] picks rows of
//! them, has a `Placer` turn the rows into points, and adds the points to a `Drawing` as layers.

mod branches;
mod equilibria;
mod manifolds;
mod orbits;
mod place;

use super::brief::Brief;
use super::figure::{Figure, Overlay, PALETTE, Panel, Rgb, Shape};
use super::{Findings, Picture, notation};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::Named;
use crate::report::Subject;
use place::Scene;

/// The colour of what stands for all groups in the legend, and of bifurcations.
const BLACK: Rgb = PALETTE[6];
/// With the keys to stability and to bifurcations, so many fill the legend.
const MAX_GROUPS: usize = 12;

#[derive(Default)]
struct Drawing {
    overlay: Overlay,
    notes: Vec<String>,
}

/// The overlays of one plot.
pub struct Overlays<'p> {
    brief: Brief<'p>,
    /// The least and the greatest value of each own component in the plot's data.
    extents: Vec<(f64, f64)>,
    drawing: Drawing,
}

impl<'p> Overlays<'p> {
    pub fn new(brief: Brief<'p>) -> Self {
        Self { brief, extents: Vec::new(), drawing: Drawing::default() }
    }

    /// Hears of the plot's data. Each of the `rows` is `width` numbers: the time, and then the state.
    pub fn note_rows(&mut self, rows: &[f64], width: usize) {
        if self.brief.plan.overlays.is_empty() || rows.is_empty() {
            return;
        }
        self.extents.resize(self.brief.problem.ode.layout().own().len(), (f64::MAX, f64::MIN));
        for row in rows.chunks(width) {
            for ((low, high), &value) in self.extents.iter_mut().zip(&row[1..]) {
                *low = low.min(value);
                *high = high.max(value);
            }
        }
    }

    /// Comes after all the data.
    pub fn add_findings(&mut self, findings: &Findings, x: &Named, y: &Named) {
        let scene = Scene { brief: self.brief, findings, axes: [x.expr, y.expr], extents: &self.extents };
        for choice in &self.brief.plan.overlays {
            let (noun, add): (_, fn(_, _, &mut Drawing) -> _) = match choice.subject {
                Subject::OrbitHits => ("orbits", orbits::add_hits),
                Subject::OrbitPaths => ("orbits", orbits::add_paths),
                Subject::OrbitBranches => ("branches", branches::add),
                Subject::OrbitManifolds | Subject::EquilibriumManifolds => ("manifolds", manifolds::add),
                Subject::Equilibria => ("equilibria", equilibria::add),
                Subject::EquilibriumBranches => ("branches of equilibria", branches::add_equilibria),
            };
            if let Err(name) = add(&scene, choice, &mut self.drawing) {
                self.drawing
                    .notes
                    .push(format!("the {noun} are not drawn, since they have no value of {name}"));
            }
        }
    }

    pub fn draw_over(&mut self, mut panel: Panel) -> Figure {
        let Drawing { overlay, notes } = std::mem::take(&mut self.drawing);
        panel.add_notes(notes.into_iter().map(Some));
        if !overlay.is_empty() {
            panel.overlay = overlay;
        }
        panel.into()
    }
}

/// A plot that has nothing but its overlays.
pub struct BareOverlays<'p> {
    pub brief: Brief<'p>,
    pub overlays: Overlays<'p>,
    pub x: &'p Named,
    pub y: &'p Named,
}

impl Sink for BareOverlays<'_> {
    fn accept(&mut self, _chunk: &Chunk) -> Result<()> {
        Ok(())
    }
}

impl Picture for BareOverlays<'_> {
    fn add_findings(&mut self, findings: &Findings) {
        self.overlays.add_findings(findings, self.x, self.y);
    }

    fn draw(&mut self) -> Figure {
        let mut panel = self.brief.panel(notation::formula(&self.x.name), notation::formula(&self.y.name));
        panel.add_notes([self
            .overlays
            .drawing
            .overlay
            .is_empty()
            .then(|| "there is no branch to draw".to_owned())]);
        self.overlays.draw_over(panel)
    }
}

/// Solutions grouped by their numbers of hits. Each group has a colour and a shape.
struct Groups {
    /// In rising order.
    hits: Vec<usize>,
}

impl Groups {
    fn new(hits: impl Iterator<Item = usize>) -> Self {
        Self { hits: hits.collect::<std::collections::BTreeSet<_>>().into_iter().collect() }
    }

    fn len(&self) -> usize {
        self.hits.len().min(MAX_GROUPS)
    }

    fn of(&self, hits: usize) -> usize {
        self.hits.partition_point(|&known| known < hits).min(MAX_GROUPS - 1)
    }

    fn label(&self, group: usize) -> String {
        match self.hits[group] {
            1 => "1 hit".to_owned(),
            hits if group + 1 == MAX_GROUPS && self.hits.len() > MAX_GROUPS => format!("{hits} or more"),
            hits => format!("{hits} hits"),
        }
    }

    /// Never black, which the legend keeps for all groups.
    fn color(group: usize) -> Rgb {
        PALETTE[group % 6]
    }

    fn shape(group: usize) -> Shape {
        Shape::ALL[group % Shape::ALL.len()]
    }
}

/// A column of whole numbers.
fn counts(table: &super::Finding, name: &str) -> Vec<usize> {
    table.numbers(name).into_iter().map(|value| value as usize).collect()
}
