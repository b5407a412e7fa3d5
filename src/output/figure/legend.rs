//! What explains a map, apart from its cells, for a page that draws those itself.

use serde_json::{Value, json};

use super::canvas::Rgb;
use super::colorbar::{ColorBar, Shading};
use super::label::Label;
use super::map::{CellMap, Hues};
use super::raster::Cell;
use super::settle::{Scene, Settled};
use super::svg::hex;

/// The length of a colour bar for which ticks are chosen.
const BAR_LENGTH: f32 = 600.0;
/// A bar is given as this many of its colours.
const BAR_COLORS: usize = 64;

pub struct MapLegend {
    map: CellMap,
    bar: ColorBar,
    shading: Shading,
    pub description: Value,
}

fn bar(bar: &ColorBar) -> Value {
    let axis = bar.view.axis(BAR_LENGTH, false);
    let labelled = axis.ticks.iter().filter(|tick| bar.has_values && !tick.label.is_empty());
    let color = |k: usize| hex(bar.colors[k * (bar.colors.len() - 1) / (BAR_COLORS - 1)]);
    json!({
        "name": bar.view.label.spans(),
        "label": axis.caption(&bar.view.label).spans(),
        "colors": (0..BAR_COLORS).map(color).collect::<Vec<_>>(),
        "ticks": labelled.map(|tick| json!({ "at": tick.at, "label": tick.label.spans() })).collect::<Vec<_>>(),
        "beyond": bar.beyond,
        "ends": ([0.0, 1.0].map(|share| bar.view.value_at(share))),
    })
}

fn describe(scene: &Scene, map: &CellMap) -> Value {
    let panel = &scene.panel;
    let basins = match &map.hues {
        Hues::None => &[][..],
        Hues::Shaded(names) | Hues::Flat(names) => names,
    };
    let keys = scene.other_keys();
    let keys = keys
        .iter()
        .map(|key| json!({ "label": key.label.spans(), "style": key.style, "color": hex(key.color) }));
    let layers = panel.layers.layers.iter();
    let layers = layers
        .map(|layer| json!({ "style": layer.style, "color": hex(layer.color), "points": layer.points }));
    json!({
        "title": panel.title.spans(),
        "axes": scene.views.each_ref().map(|view| view.label.spans()),
        "bar": scene.shown_bar().map(bar),
        "basins": basins.iter().map(Label::spans).collect::<Vec<_>>(),
        "empty": map.empty_label.spans(),
        "keys": keys.collect::<Vec<_>>(),
        "layers": layers.collect::<Vec<_>>(),
        "notes": panel.notes.iter().map(Label::spans).collect::<Vec<_>>(),
    })
}

impl MapLegend {
    /// `None` unless the figure's first panel has cells.
    pub fn of(figure: Settled) -> Option<Self> {
        let scene = figure.scenes.into_iter().next()?;
        let description = describe(&scene, scene.cells.as_ref()?);
        Some(Self { map: scene.cells?, bar: scene.bar?, shading: scene.panel.shading, description })
    }

    pub fn color(&self, cell: Cell) -> Rgb {
        self.map.color(self.shading.reduced_cell(cell), &self.bar)
    }
}
