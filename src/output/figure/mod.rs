//! Figures: a grid of values or a set of curves goes in, the bytes of a PNG come out.

mod canvas;
mod colorbar;
mod frame;
mod lines;
mod map;
mod text;
mod ticks;

pub use lines::{Line, Lines};
pub use map::{Cell, Map, Scale};
