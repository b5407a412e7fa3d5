//! Sobol indices as bars, with their intervals.

use super::brief::Brief;
use super::figure::{Figure, Fill, Label, Line, PALETTE, Panel, Ticks};
use super::{LeftOut, Picture, notation, rectangle};
use crate::analysis::SobolSums;
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::report::Field;

pub struct SobolPicture<'p> {
    brief: Brief<'p>,
    sums: SobolSums,
}

impl<'p> SobolPicture<'p> {
    pub fn new(brief: Brief<'p>, column: &Field) -> Self {
        Self { brief, sums: SobolSums::new(brief.problem, column) }
    }
}

impl Sink for SobolPicture<'_> {
    fn accept(&mut self, chunk: &Chunk) -> Result<()> {
        self.sums.accept(chunk)
    }
}

impl Picture for SobolPicture<'_> {
    fn draw(&mut self) -> Figure {
        let sums = &mut self.sums;
        let name = notation::column(&sums.name);
        let mut panel =
            self.brief.panel(Label::from("share of the variance of ").then(name.clone()), Label::default());
        if sums.samples > 0 && !sums.varies() {
            panel.notes.push(name.then(" does not vary, beyond rounding and the solver's error"));
            return panel.into();
        }
        let mut indices = sums.indices();
        let mut lines = Vec::new();
        indices.sort_by(|a, b| a.total.value.total_cmp(&b.total.value));
        let fills = [("first order", 0.19, PALETTE[5]), ("total", -0.19, PALETTE[4])].map(
            |(label, offset, color)| {
                let bar = |(k, input): (usize, &crate::analysis::Indices)| {
                    let share = if offset > 0.0 { input.first } else { input.total };
                    let y = k as f64 + offset;
                    lines.push(Line {
                        label: Label::default(),
                        points: vec![(share.value - share.reach, y), (share.value + share.reach, y)],
                    });
                    rectangle([0.0, share.value], [y - 0.17, y + 0.17])
                };
                Fill {
                    label: label.into(),
                    line: None,
                    color,
                    polygons: indices.iter().enumerate().map(bar).collect(),
                }
            },
        );
        let cells =
            if sums.cells > 1 { format!(" over {} points of the grid", sums.cells) } else { String::new() };
        panel.add_notes([Some(format!("95% intervals from {} samples{cells}", sums.samples))]);
        panel.add_notes(LeftOut { forbidden: 0, others: sums.left_out }.notes());
        panel.axes[1].ticks =
            Ticks::Names(indices.iter().map(|input| notation::column(&input.input)).collect());
        Panel { lines, fills: fills.into(), ink: Some(PALETTE[6]), ..panel }.into()
    }
}
