//! Where each kind of component is in the state vector.

use std::ops::Range;

/// The state vector holds the coordinates, the velocities, and then the first-order states. The last of those may
/// have been added by `variation`; the components before them are the system's own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StateLayout {
    pub(super) coordinates: usize,
    pub(super) own: usize,
    pub(super) len: usize,
}

impl StateLayout {
    pub fn len(self) -> usize {
        self.len
    }

    pub fn coordinates(self) -> Range<usize> {
        0..self.coordinates
    }

    pub fn velocities(self) -> Range<usize> {
        self.coordinates..2 * self.coordinates
    }

    pub fn first_order(self) -> Range<usize> {
        self.velocities().end..self.len
    }

    /// The components that the study declares, which are the ones that results list.
    pub fn own(self) -> Range<usize> {
        0..self.own
    }

    /// The position of a first-order state among the first-order states.
    pub fn first_order_position(self, component: usize) -> usize {
        component - self.first_order().start
    }

    /// `y` with other values in place of its velocities. `y` may go on past the state.
    pub fn with_velocities<T: Clone>(self, y: &[T], velocities: &[T]) -> Vec<T> {
        let mut replaced = y.to_vec();
        replaced[self.velocities()].clone_from_slice(velocities);
        replaced
    }
}
