//! Draws the attractor of each start, or the kind of motion over a sweep, with a colour for each and a legend.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::brief::Brief;
use super::figure::{Cell, Figure, Ground, Hues, Label, MAX_CATEGORIES, Panel, Raster};
use super::map::over_grid;
use super::{Finding, Findings, LineListener, Picture};
use crate::ensemble::{Chunk, Sink};
use crate::error::Result;
use crate::problem::{AttractorSearch, Status};
use crate::report::{MapPlot, Report};
use crate::sampling::Span;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Attractor(u16),
    Unsettled,
    Failed,
    Infeasible,
}

pub struct AttractorMap<'p> {
    brief: Brief<'p>,
    plot: &'p MapPlot,
    /// Across and up.
    spans: [Span; 2],
    cells: [u64; 2],
    /// Row by row. Each shows what most trajectories at the first of its points of the grid come to.
    fates: Vec<Option<Fate>>,
    /// The cell that trajectories are arriving for, and how many of them have had each fate.
    open: usize,
    votes: BTreeMap<Fate, u64>,
    attractors: Finding,
    listener: Option<LineListener>,
}

impl<'p> AttractorMap<'p> {
    pub fn new(brief: Brief<'p>, plot: &'p MapPlot) -> Self {
        let spans = plot.axes.map(|axis| brief.problem.ensemble.span_of_axis(axis));
        let cells = spans.map(|span| span.period.min(MapPlot::MAX_CELLS));
        let fates = vec![None; (cells[0] * cells[1]) as usize];
        let attractors = Finding::default();
        Self { brief, plot, spans, cells, fates, open: 0, votes: BTreeMap::new(), attractors, listener: None }
    }

    /// The first point of the grid in a cell, along one side.
    fn point(&self, side: usize, cell: u64) -> u64 {
        (cell * self.spans[side].period).div_ceil(self.cells[side])
    }

    /// The cell that shows a trajectory, if any does.
    fn cell_of(&self, index: u64) -> Option<usize> {
        let [column, row] = [0, 1].map(|side| {
            let Span { stride, period } = self.spans[side];
            let point = index / stride % period;
            Some(point * self.cells[side] / period).filter(|&cell| self.point(side, cell) == point)
        });
        Some((row? * self.cells[0] + column?) as usize)
    }

    fn close_cell(&mut self) {
        if let Some((&fate, _)) = self.votes.iter().rev().max_by_key(|(_, count)| **count) {
            self.fates[self.open] = Some(fate);
        }
        self.votes.clear();
    }

    /// The legend's entries, and for each cell with an attractor the position of its entry.
    fn categories(&self) -> (Vec<String>, Vec<Option<usize>>) {
        let header = self.attractors.header();
        let swept = &header[..header.iter().position(|name| name == AttractorSearch::COLUMN).unwrap_or(0)];
        let values: Vec<Vec<f64>> = swept.iter().map(|name| self.attractors.numbers(name)).collect();
        let numbers = self.attractors.numbers(AttractorSearch::COLUMN);
        let mut names: Vec<String> = Vec::new();
        // By the bits of the swept inputs, and then the attractor's number.
        let mut entries: FxHashMap<Vec<u64>, usize> = FxHashMap::default();
        for (row, name) in descriptions(&self.attractors, !swept.is_empty()).into_iter().enumerate() {
            let entry = names.iter().position(|known| *known == name).unwrap_or(names.len());
            if entry == names.len() {
                names.push(name);
            }
            entries.insert(
                values.iter().map(|column| column[row].to_bits()).chain([numbers[row] as u64]).collect(),
                entry,
            );
        }

        let varied = &self.brief.problem.ensemble.varied;
        let positions: Vec<usize> = (0..varied.len()).filter(|&k| swept.contains(&varied[k].name)).collect();
        let mut of_cells = Vec::new();
        let mut key = Vec::new();
        for (row, fates) in self.fates.chunks(self.cells[0] as usize).enumerate() {
            let first = self.brief.first_index() + self.point(1, row as u64) * self.spans[1].stride;
            let index = |column| first + self.point(0, column) * self.spans[0].stride;
            let inputs = self.brief.problem.inputs((0..self.cells[0]).map(index).collect());
            for (column, fate) in fates.iter().enumerate() {
                let Some(Fate::Attractor(number)) = *fate else {
                    of_cells.push(None);
                    continue;
                };
                key.clear();
                key.extend(
                    positions.iter().map(|&k| inputs.columns[k][column].to_bits()).chain([number.into()]),
                );
                of_cells.push(entries.get(&key).copied());
            }
        }
        (names, of_cells)
    }
}

/// What the legend says of each row of the table. Over a sweep, attractors that are alike share an entry.
fn descriptions(attractors: &Finding, is_sweep: bool) -> Vec<String> {
    let [number, kind, period, _, _, drive_periods] = AttractorSearch::OWN_COLUMNS;
    let numbers = attractors.numbers(number);
    let periods = attractors.numbers(period);
    let multiples = attractors.numbers(drive_periods);
    let is_numbered = !is_sweep || numbers.iter().any(|&number| number > 1.0);
    let mut descriptions = Vec::new();
    for (row, kind) in attractors.words(kind).into_iter().enumerate() {
        let period = periods[row];
        let motion = match multiples.get(row) {
            Some(&1.0) => "period T".to_owned(),
            Some(multiple) if multiple.fract() == 0.0 => format!("period {multiple}T"),
            _ if period.fract() == 0.0 => format!("period {period}"),
            _ if period.is_nan() || is_sweep => kind.to_owned(),
            _ if (1e-2..1e4).contains(&period) => format!("period {period:.3}"),
            _ => format!("period {period:.3e}"),
        };
        descriptions.push(if is_numbered { format!("{}: {motion}", numbers[row]) } else { motion });
    }
    descriptions
}

impl Sink for AttractorMap<'_> {
    fn accept(&mut self, Chunk { inputs, ends }: &Chunk) -> Result<()> {
        for (row, &number) in self.plot.color.column.values(inputs, ends).iter().enumerate() {
            let Some(cell) = self.cell_of(inputs.indices[row]) else { continue };
            if cell != self.open {
                self.close_cell();
                self.open = cell;
            }
            let fate = match ends.status[row] {
                Status::Infeasible => Fate::Infeasible,
                status if status.has_failed() => Fate::Failed,
                _ if number.is_nan() => Fate::Unsettled,
                _ => Fate::Attractor(number as u16),
            };
            *self.votes.entry(fate).or_default() += 1;
        }
        Ok(())
    }
}

impl Picture for AttractorMap<'_> {
    fn add_findings(&mut self, findings: &Findings) {
        self.attractors = findings.get(Report::ATTRACTORS).cloned().unwrap_or_default();
    }

    fn tell_lines(&mut self, listener: LineListener) {
        self.listener = Some(listener);
    }

    fn draw(&mut self) -> Figure {
        self.close_cell();
        let (names, entries) = self.categories();
        let mut areas = vec![0; names.len()];
        for &entry in entries.iter().flatten() {
            areas[entry] += 1;
        }
        let mut shown: Vec<usize> = (0..names.len()).collect();
        // The panels of `each` must agree on their colours, so theirs keep the table's order.
        if self.brief.plan.slice.is_none() {
            shown.retain(|&entry| areas[entry] > 0);
            shown.sort_by_key(|&entry| std::cmp::Reverse(areas[entry]));
        }
        let has_others = shown.len() > MAX_CATEGORIES;
        if has_others {
            shown.truncate(MAX_CATEGORIES - 1);
        }
        let mut legend: Vec<String> = shown.iter().map(|&entry| names[entry].clone()).collect();
        legend.extend(has_others.then(|| "others".to_owned()));

        let cell = |(fate, entry): (&Option<Fate>, &Option<usize>)| match (fate, entry) {
            (_, Some(entry)) => {
                Cell::Basin(shown.iter().position(|it| it == entry).unwrap_or(shown.len()) as u8, 1.0)
            }
            (Some(Fate::Attractor(_) | Fate::Unsettled), _) => Cell::Empty,
            (Some(Fate::Failed), _) => Cell::Failed,
            (Some(Fate::Infeasible), _) => Cell::Infeasible,
            (None, _) => Cell::Missing,
        };
        let columns = self.cells[0] as usize;
        let mut raster = Raster::new(false, None, false);
        for (fates, entries) in self.fates.chunks(columns).zip(entries.chunks(columns)) {
            let line: Vec<Cell> = fates.iter().zip(entries).map(cell).collect();
            if let Some(listener) = &self.listener {
                listener(false, &line);
            }
            raster.push_line(&line);
        }
        let can_stop = self.brief.problem.events.iter().any(|event| event.stop.is_some());
        let (panel, mut map) = over_grid(self.brief, self.plot, raster, self.cells);
        map.empty_label = if can_stop { "stopped or unsettled" } else { "unsettled" }.into();
        map.hues = Hues::Flat(legend.into_iter().map(Label::from).collect());
        Panel { ground: Ground::Map(map), ..panel }.into()
    }
}
