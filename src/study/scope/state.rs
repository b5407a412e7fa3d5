//! The names of the state's components, as keys and column headers spell them.

use crate::document::Item;
use crate::error::Result;
use crate::expr::{as_name, velocity_spelling};
use crate::hint::Hint;

/// A step is straight-line code, which must be compiled.
pub const MAX_COMPONENTS: usize = 1000;

/// A name, with the item that declares it.
#[derive(Clone)]
pub struct Declared {
    pub name: String,
    pub item: Item,
}

impl Declared {
    pub fn new(name: String, item: &Item) -> Self {
        Self { name, item: item.clone() }
    }
}

/// The state vector is the coordinates, then their velocities, then the first-order states.
pub struct StateNames {
    pub coordinates: Vec<Declared>,
    pub first_order: Vec<Declared>,
    /// With a Hamiltonian, those begin with this many coordinates and as many momenta, and `coordinates` is empty.
    pub canonical_pairs: usize,
    /// How many of them, the last, are the study's own modes.
    pub user_modes: usize,
    /// How many of them each coordinate that a controller drives has for its delayed demands.
    pub longest_delay: usize,
    /// Each component as results name it: `x`, `x_dot`.
    pub components: Vec<String>,
    /// They change along a trajectory too, but are no part of the state that a study sees.
    pub white_noises: Vec<Declared>,
    /// Whether the system is a map.
    pub is_iterated: bool,
}

impl StateNames {
    pub fn new(coordinates: Vec<Declared>, mut first_order: Vec<Declared>, modes: Vec<Declared>) -> Self {
        let user_modes = modes.len();
        first_order.extend(modes);
        let mut components: Vec<String> = coordinates.iter().map(|q| q.name.clone()).collect();
        components.extend(coordinates.iter().map(|q| format!("{}_dot", q.name)));
        components.extend(first_order.iter().map(|state| state.name.clone()));
        Self {
            coordinates,
            first_order,
            canonical_pairs: 0,
            user_modes,
            longest_delay: 0,
            components,
            white_noises: Vec::new(),
            is_iterated: false,
        }
    }

    /// The coordinates of a Lagrangian or of a Hamiltonian.
    pub fn generalized_coordinates(&self) -> &[Declared] {
        if self.canonical_pairs == 0 { &self.coordinates } else { &self.first_order[..self.canonical_pairs] }
    }

    fn coordinate(&self, name: &str) -> Option<usize> {
        self.coordinates.iter().position(|q| q.name == name)
    }

    /// The position in the state of `x`, or of its velocity in any spelling.
    pub fn position(&self, name: &str) -> Option<usize> {
        let exactly = |name: &str| self.components.iter().position(|known| known == name);
        if let Some(position) = exactly(name) {
            return Some(position);
        }
        let stem = match name.strip_suffix(['\'', '′', '’']) {
            Some(stem) => Some(stem.to_owned()),
            None => velocity_spelling(name, |stem| self.coordinate(stem).is_some()),
        };
        match stem.and_then(|stem| self.coordinate(&stem)) {
            Some(coordinate) => Some(self.coordinates.len() + coordinate),
            // A joint may be named as its file names it.
            None => exactly(&as_name(name)),
        }
    }

    /// The same, with an error at `item` if there is none.
    pub fn component(&self, name: &str, item: &Item) -> Result<usize> {
        self.position(name).ok_or_else(|| {
            let hint = Hint::nearest(name, &self.components).or_list("expected one of", &self.components);
            item.key_error(format!("`{name}` is not part of the state{hint}"))
        })
    }

    /// A table's entries in their order, each with the component that it names. None may be named twice.
    pub fn by_component<'i>(&self, entries: &'i [Item]) -> Result<Vec<(usize, &'i Item)>> {
        let mut found: Vec<(usize, &Item)> = Vec::new();
        for item in entries {
            let k = self.component(&item.name, item)?;
            if let Some((_, first)) = found.iter().find(|(other, _)| *other == k) {
                return Err(item.error(format!("this is given twice: it is also {}", first.key)));
            }
            found.push((k, item));
        }
        Ok(found)
    }

    /// For each coordinate, the entry of a table that names it.
    pub fn by_coordinate<'i>(&self, entries: &'i [Item]) -> Result<Vec<Option<&'i Item>>> {
        let mut found = vec![None; self.coordinates.len()];
        for (k, item) in self.by_component(entries)? {
            if k >= found.len() {
                return Err(item.error("expected the name of a coordinate"));
            }
            found[k] = Some(item);
        }
        Ok(found)
    }
}
