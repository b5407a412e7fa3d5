//! A long array of plain numbers. A study is copied at each stage and read again by the pilot, so such an array is
//! shared, and its numbers become items only if a reader asks for items.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::Place;
use super::item::{Item, Location, Value, numbered};

/// A shorter array is an ordinary one.
pub(super) const MIN_NUMBERS: usize = 256;

#[derive(Clone, Debug)]
pub struct Numbers {
    /// All finite.
    pub(super) values: Arc<Vec<f64>>,
    /// Where each stands in the text of the array. Empty for a program's array.
    spans: Arc<Vec<Range<usize>>>,
    items: OnceLock<Vec<Item>>,
}

impl Numbers {
    pub(super) fn new(values: Vec<f64>, spans: Vec<Range<usize>>) -> Self {
        Self { values: Arc::new(values), spans: Arc::new(spans), items: OnceLock::new() }
    }

    /// `array` is the item that holds these numbers.
    pub(super) fn items(&self, array: &Item) -> &[Item] {
        self.items.get_or_init(|| {
            let mut items = Vec::new();
            for (position, &value) in self.values.iter().enumerate() {
                let mut location = array.location.clone();
                if let Some(span) = self.spans.get(position) {
                    let place = Place { source: array.source().clone(), span: span.clone() };
                    location = Location::Written { key: place.clone(), value: place };
                }
                items.push(Item::at(
                    location,
                    numbered(&array.key, position),
                    &array.name,
                    Value::Number(value),
                ));
            }
            items
        })
    }
}
