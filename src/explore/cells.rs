//! A map's cells as they are finished, and as the page gets them.

use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use serde_json::{Value, json};

use super::reply::{little_endian, message};
use crate::output::{Cell, LineListener, MapLegend};

/// What a cell is, as `page/cells.js` reads it. Basins count on from the last.
const VALUE: u8 = 0;
const EMPTY: u8 = 1;
const FAILED: u8 = 2;
const FORBIDDEN: u8 = 3;
const FIRST_BASIN: u8 = 4;

#[derive(Default)]
struct Lines {
    are_columns: bool,
    cells: Vec<Cell>,
    /// How many of the cells the page has.
    sent: usize,
}

#[derive(Clone, Default)]
pub struct FinishedCells(Arc<Mutex<Lines>>);

fn class_and_value(cell: Cell) -> (u8, f64) {
    match cell {
        Cell::Value(value) => (VALUE, value),
        Cell::Basin(basin, value) => (FIRST_BASIN + basin, value),
        Cell::Empty | Cell::Missing | Cell::Blank => (EMPTY, f64::NAN),
        Cell::Failed => (FAILED, f64::NAN),
        Cell::Infeasible => (FORBIDDEN, f64::NAN),
    }
}

/// Each cell's value as f64; and then its red, green, blue and class.
fn payload(cells: &[Cell], legend: &MapLegend) -> Vec<u8> {
    let mut bytes = little_endian(cells.iter().map(|&cell| class_and_value(cell).1));
    for &cell in cells {
        bytes.extend(legend.color(cell));
        bytes.push(class_and_value(cell).0);
    }
    bytes
}

impl FinishedCells {
    pub fn listener(&self) -> LineListener {
        let shared = self.0.clone();
        Arc::new(move |are_columns, cells| {
            let mut lines = shared.lock().unwrap_or_else(PoisonError::into_inner);
            lines.are_columns = are_columns;
            lines.cells.extend(cells);
        })
    }

    /// The cells that have come since the last call, if any have, in the colours of a preview.
    pub fn latest(&self, legend: &MapLegend, sides: &Value) -> Option<Bytes> {
        let mut lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = lines.cells.len();
        let first = std::mem::replace(&mut lines.sent, count);
        let header =
            json!({ "kind": "cells", "sides": sides, "are_columns": lines.are_columns, "first": first });
        (first < count).then(|| message(&header, &payload(&lines.cells[first..], legend)))
    }

    pub fn all(&self, legend: &MapLegend, sides: &Value, is_preview: bool) -> Bytes {
        let lines = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let header = json!({
            "kind": "map",
            "sides": sides,
            "are_columns": lines.are_columns,
            "first": 0,
            "is_preview": is_preview,
            "legend": legend.description,
        });
        message(&header, &payload(&lines.cells, legend))
    }
}
