//! Sobol indices as bars, with their intervals.

use super::figure::{Fill, Format, Line, Lines, PALETTE};
use super::{Picture, axes, left_out, rectangle};
use crate::analysis::SobolSums;
use crate::report::Plot;

impl Picture for SobolSums {
    fn draw(&mut self, plot: &Plot, format: Format) -> Vec<u8> {
        let x_label = format!("share of the variance of {}", self.name);
        if self.samples > 0 && !self.varies() {
            let note = format!("{} does not vary, beyond rounding and the solver's error", self.name);
            return Lines { note: Some(note), ..axes(plot, &x_label, "") }.draw(format);
        }
        let mut indices = self.indices();
        let mut lines = Vec::new();
        indices.sort_by(|a, b| a.total.value.total_cmp(&b.total.value));
        let fills = [("first order", 0.19, PALETTE[5]), ("total", -0.19, PALETTE[4])].map(
            |(label, offset, color)| {
                let bar = |(k, input): (usize, &crate::analysis::Indices)| {
                    let share = if offset > 0.0 { input.first } else { input.total };
                    let y = k as f64 + offset;
                    lines.push(Line {
                        label: String::new(),
                        points: vec![(share.value - share.reach, y), (share.value + share.reach, y)],
                    });
                    rectangle([0.0, share.value], [y - 0.17, y + 0.17])
                };
                Fill {
                    label: label.to_owned(),
                    color,
                    polygons: indices.iter().enumerate().map(bar).collect(),
                }
            },
        );
        let note = left_out(self.left_out).map_or(String::new(), |failed| format!("; {failed}"));
        let cells =
            if self.cells > 1 { format!(" over {} points of the grid", self.cells) } else { String::new() };
        Lines {
            lines,
            fills: fills.into(),
            categories: indices.into_iter().map(|input| input.input).collect(),
            ink: Some(PALETTE[6]),
            note: Some(format!("95% intervals from {} samples{cells}{note}", self.samples)),
            ..axes(plot, &x_label, "")
        }
        .draw(format)
    }
}
