//! Figures: panels of plain data go in; the bytes of a picture, or the same data ready for another library, come out.
//!
//! A [`Figure`] is first settled: its panels get their limits and colour scales, and dense points become cells. A layout then
//! finds room for the text, and the painter draws on any canvas.
//!
//! Lengths are in units of 1/24 of the font's size.

mod decimal;
mod font;
mod label;
mod text;
mod ticks;

mod canvas;
mod pdf;
mod pixels;
mod svg;

mod clip;
mod colorbar;
mod colors;
mod dimension;
mod limits;
mod overlay;

mod bins;
mod cloud;
mod map;
mod raster;
mod space;

mod panel;
mod settle;

mod footer;
mod frame;
mod layout;
mod paint;

mod animation;
mod export;
mod film;
mod legend;
mod thinning;

pub use animation::Animation;
pub use bins::Coloring;
pub use canvas::{Format, Rgb};
pub use cloud::Cloud;
pub use colorbar::Shading;
pub use colors::PALETTE;
pub use decimal::rounded;
pub use dimension::{Dimension, Spacing, Ticks, View};
pub use export::PlotData;
pub use film::film;
pub use label::{Face, Label, Level, counted};
pub use legend::MapLegend;
pub use limits::typical_range;
pub use map::{CellMap, Hues, MAX_CATEGORIES};
pub use overlay::{Layer, Overlay, Shape, Style};
pub use panel::{Figure, Fill, Ground, Line, Panel};
pub use raster::{Cell, Raster};
pub use settle::Settled;
pub use space::Space;
pub use thinning::{MAX_UNTHINNED, thinned};
pub use ticks::{digits_needed, extent};
