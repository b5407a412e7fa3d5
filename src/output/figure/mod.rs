//! Figures: a grid of values, curves or points go in, the bytes of a PNG, an SVG or a GIF come out.

mod animation;
mod canvas;
mod cloud;
mod colorbar;
mod decimal;
mod font;
mod frame;
mod lines;
mod map;
mod overlay;
mod panels;
mod raster;
mod svg;
mod text;
mod thinning;
mod ticks;

pub use animation::Animation;
pub use canvas::{Format, Rgb};
pub use lines::{Fill, Line, Lines, PALETTE};
pub use map::{MAX_CATEGORIES, Map, Scale};
pub use overlay::{Layer, Overlay, Shape, Style};
pub use panels::{Panel, PanelRow, Panels};
pub use raster::{Cell, Raster};
pub use thinning::{MAX_UNTHINNED, thinned};
pub use ticks::extent;
