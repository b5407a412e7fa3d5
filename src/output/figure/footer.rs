//! The legend and the notes, which stand under all of a figure's panels.

use super::canvas::{Anchor, Canvas, Point};
use super::label::Label;
use super::overlay::{Key, SAMPLE_WIDTH};
use super::settle::Settled;
use super::text::{self, NOTE_SIZE};

const SAMPLE_GAP: f32 = 10.0;
const ENTRY_GAP: f32 = 30.0;
const GAP_ABOVE: f32 = 8.0;

/// Its places are from its top left corner.
#[derive(Default)]
pub struct Footer {
    samples: Vec<(Key, Point)>,
    texts: Vec<(Label, Point)>,
    pub height: f32,
}

impl Settled {
    /// Each once. A key whose look means something else in another panel has its own panel's letter.
    fn keys(&self) -> Vec<Key> {
        let of_panels: Vec<Vec<Key>> = self.scenes.iter().map(|scene| scene.keys()).collect();
        let mut all = Vec::new();
        for (position, keys) in of_panels.iter().enumerate() {
            for key in keys {
                let clashes = |other: &Key| {
                    other.color == key.color && other.style == key.style && !keys.contains(other)
                };
                let mut key = key.clone();
                if of_panels.iter().flatten().any(clashes) {
                    key.label = Label::joined([self.letter(position), key.label], " ");
                }
                if !all.contains(&key) {
                    all.push(key);
                }
            }
        }
        all
    }

    /// Those that hold for all panels, and then each panel's own after its letter.
    pub(super) fn notes(&self) -> Vec<Label> {
        let is_common = |note: &&Label| self.scenes.iter().all(|scene| scene.panel.notes.contains(note));
        let mut notes: Vec<Label> = self.scenes[0].panel.notes.iter().filter(is_common).cloned().collect();
        for (position, scene) in self.scenes.iter().enumerate() {
            let own = Label::joined(scene.panel.notes.iter().filter(|note| !is_common(note)).cloned(), "; ");
            if !own.is_empty() {
                notes.push(Label::joined([self.letter(position), own], " "));
            }
        }
        notes
    }
}

impl Footer {
    pub fn new(figure: &Settled, width: f32) -> Self {
        let mut footer = Self::default();
        footer.add_keys(figure.keys(), width);
        let mut lines: Vec<Label> = Vec::new();
        for note in figure.notes() {
            let longer = lines.last().map(|last| last.clone().then("; ").then(note.clone()));
            match longer.filter(|longer| text::width(longer, NOTE_SIZE) <= width) {
                Some(longer) => *lines.last_mut().expect("it has been extended") = longer,
                None => lines.extend(text::wrapped(&note, NOTE_SIZE, width)),
            }
        }
        footer.height = footer.add_lines(lines, (0.0, footer.height));
        if footer.height > 0.0 {
            footer.height += GAP_ABOVE;
        }
        footer
    }

    /// Returns where they end.
    fn add_lines(&mut self, lines: Vec<Label>, (x, mut y): Point) -> f32 {
        let step = text::line_height(NOTE_SIZE);
        for line in lines {
            self.texts.push((line, (x, y + step / 2.0)));
            y += step;
        }
        y
    }

    /// In one row if they fit, and otherwise in columns.
    fn add_keys(&mut self, keys: Vec<Key>, width: f32) {
        let indent = SAMPLE_WIDTH + SAMPLE_GAP;
        let mut widths: Vec<f32> =
            keys.iter().map(|key| (indent + text::width(&key.label, NOTE_SIZE) + ENTRY_GAP).ceil()).collect();
        if widths.iter().sum::<f32>() - ENTRY_GAP > width {
            let widest = widths.iter().copied().fold(0.0, f32::max);
            widths.fill(widest);
        }
        let mut x = 0.0;
        let mut top = 0.0;
        for (key, own) in keys.into_iter().zip(widths) {
            if x > 0.0 && x + own - ENTRY_GAP > width {
                x = 0.0;
                top = self.height;
            }
            let lines = text::wrapped(&key.label, NOTE_SIZE, width - indent);
            self.samples.push((key, (x, top + text::line_height(NOTE_SIZE) / 2.0)));
            self.height = self.height.max(self.add_lines(lines, (x + indent, top)) + 2.0);
            x += own;
        }
    }

    pub fn draw(&self, canvas: &mut dyn Canvas, (left, top): Point) {
        let top = top + GAP_ABOVE;
        let mut samples = self.samples.iter().peekable();
        for (label, (x, y)) in &self.texts {
            // Each sample comes just before its text, for a reader of the SVG.
            if let Some((key, (sample_x, _))) = samples.next_if(|(_, (_, sample_y))| sample_y == y) {
                key.draw(canvas, (left + sample_x, top + y));
            }
            canvas.text(label, (left + x, top + y), NOTE_SIZE, Anchor::Start);
        }
    }
}
