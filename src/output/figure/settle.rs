//! Gives a figure's panels their limits and colour scales, shared where they show the same quantity.

use super::bins::{Coloring, Dot};
use super::canvas::{Rgb, WHITE};
use super::colorbar::{ColorBar, Shading};
use super::colors::{PALE, PALETTE};
use super::dimension::{Spacing, View};
use super::label::{Label, counted};
use super::layout::{HEIGHT, WIDTH, nominal_box};
use super::limits::reach;
use super::map::{CellMap, Hues};
use super::overlay::{Key, Layer, Overlay, Style};
use super::panel::{Figure, Ground, Panel};
use super::space::Space;
use super::ticks::extent;
use crate::report::{Colormap, Sharing, Size};

/// The share of an axis, across and up, that is left free at each end of the data.
const INSETS: [f64; 2] = [0.02, 0.04];
/// Axes of one kind get equal scales if one is at most this many times as long as the other.
const MAX_ELONGATION: f64 = 4.0;
/// A panel with equal scales is given room around its data until its height over its width lies between these.
const SHAPES: [f64; 2] = [0.5, 1.25];

/// A panel with its limits.
pub struct Scene {
    pub(super) panel: Panel,
    pub views: [View; 2],
    /// The cells of a map, or of a dense cloud.
    pub(super) cells: Option<CellMap>,
    pub(super) dots: Vec<Dot>,
    pub(super) coloring: Coloring,
    /// Whether the cells fill the panel.
    pub(super) is_map: bool,
    pub(super) bar: Option<ColorBar>,
    /// Its height over its width, if the scales are equal.
    pub(super) shape: Option<f64>,
}

pub struct Settled {
    pub(super) title: Label,
    pub scenes: Vec<Scene>,
    pub(super) columns: usize,
    pub(super) has_letters: bool,
    pub(super) size: Size,
}

/// The positions that a panel's data and what is drawn over it ask for, across and up.
fn extents(panel: &Panel) -> [Option<(f64, f64)>; 2] {
    let placed = |(x, y): (f64, f64)| {
        Some([panel.axes[0].spacing.position(x), panel.axes[1].spacing.position(y)])
            .filter(|at| at.iter().all(|at| at.is_finite()))
    };
    let of_data = [0, 1].map(|side| {
        // A range that is stated across also chooses the part of the lines that counts for the height, if it holds some.
        let all = || panel.points().filter_map(placed);
        let is_within = |at: &[f64; 2], (low, high): (f64, f64)| (low..=high).contains(&at[0]);
        let across = panel.axes[0]
            .stated_ends()
            .filter(|&ends| side == 1 && all().filter(|at| is_within(at, ends)).nth(1).is_some());
        let points = all().filter(|at| across.is_none_or(|ends| is_within(at, ends)));
        let of_cloud = if let Ground::Cloud(cloud) = &panel.ground { cloud.extent(side) } else { None };
        extent(points.map(|at| at[side]).chain(of_cloud.into_iter().flat_map(<[f64; 2]>::from)))
    });
    let mut shown: Vec<[f64; 2]> =
        panel.overlay.points().chain(panel.layers.points()).filter_map(placed).collect();
    for (side, ends) in of_data.into_iter().enumerate() {
        let Some(ends) = ends else { continue };
        let (low, high) = reach(ends, shown.iter().map(|at| at[side]));
        shown.retain(|at| (low..=high).contains(&at[side]));
    }
    [0, 1].map(|side| {
        extent(of_data[side].into_iter().flat_map(<[f64; 2]>::from).chain(shown.iter().map(|at| at[side])))
    })
}

impl Figure {
    fn views(&mut self) -> Vec<[View; 2]> {
        let extents: Vec<_> = self.panels.iter().map(extents).collect();
        let mut fixed: Vec<[Option<View>; 2]> = Vec::new();
        for Panel { axes, ground, .. } in &mut self.panels {
            fixed.push([0, 1].map(|side| match ground {
                Ground::Map(map) => Some(map.crop(side, &axes[side])),
                _ => axes[side].stated_ends().map(|ends| axes[side].view(ends, 0.0)),
            }));
        }
        let view = |own: usize, side: usize| {
            let axis = &self.panels[own].axes[side];
            let line_of = |k: usize| [k % self.columns, k / self.columns][side];
            let is_partner = |&k: &usize| {
                let other = &self.panels[k].axes[side];
                // A range that one panel states is no limit for the others.
                let is_alike =
                    other.label == axis.label && other.spacing == axis.spacing && other.range.is_none();
                k == own
                    || (is_alike
                        && (self.sharing == Sharing::All
                            || (self.sharing == Sharing::InLine && line_of(k) == line_of(own))))
            };
            let partners = || (0..self.panels.len()).filter(is_partner);
            let given = [own].into_iter().chain(partners()).find_map(|k| fixed[k][side].clone());
            given.unwrap_or_else(|| {
                let ends = partners().filter_map(|k| extents[k][side]).flat_map(<[f64; 2]>::from);
                axis.view(extent(ends).unwrap_or((0.0, 1.0)), INSETS[side])
            })
        };
        (0..self.panels.len()).map(|k| [view(k, 0), view(k, 1)]).collect()
    }

    /// Boxes in three dimensions have their limits in common only if all panels do.
    fn share_spaces(&mut self) {
        let mut spaces: Vec<&mut Space> = Vec::new();
        for panel in &mut self.panels {
            if let Ground::Space(space) = &mut panel.ground {
                spaces.push(space);
            }
        }
        for k in (0..3).filter(|_| self.sharing == Sharing::All) {
            let common = extent(spaces.iter().flat_map(|space| <[f64; 2]>::from(space.extents[k])));
            for space in &mut spaces {
                space.extents[k] = common.unwrap_or(space.extents[k]);
            }
        }
    }

    pub fn settle(mut self) -> Settled {
        let views = self.views();
        self.share_spaces();
        let shares = self.sharing != Sharing::None;
        let nominal = nominal_box(self.size, self.columns, self.panels.len());
        let mut scenes: Vec<Scene> = self
            .panels
            .into_iter()
            .zip(views)
            .map(|(panel, views)| Scene::new(panel, views, nominal))
            .collect();
        let samples: Vec<Option<Vec<f64>>> = scenes.iter().map(Scene::sample).collect();
        for own in (0..scenes.len()).filter(|&k| samples[k].is_some()) {
            let shading = &scenes[own].panel.shading;
            let partners =
                (0..scenes.len()).filter(|&k| k == own || (shares && scenes[k].panel.shading == *shading));
            let values: Vec<f64> = partners.flat_map(|k| samples[k].iter().flatten().copied()).collect();
            scenes[own].bar =
                Some(ColorBar::new(shading, &values, !scenes[own].is_map && !scenes[own].panel.is_pale()));
        }
        for k in (1..scenes.len()).filter(|_| shares) {
            let (earlier, later) = scenes.split_at_mut(k);
            earlier[k - 1].mark_zoom(&later[0]);
        }
        Settled {
            title: self.title,
            scenes,
            columns: self.columns,
            has_letters: self.has_letters,
            size: self.size,
        }
    }
}

/// The height over the width that gives equal scales, if the panel is to have those. Axes that are free may grow for it.
fn equal_shape(panel: &Panel, views: &mut [View; 2], is_map: bool) -> Option<f64> {
    let shape = views[1].span() / views[0].span();
    let is_natural = panel.has_like_axes && (MAX_ELONGATION.recip()..=MAX_ELONGATION).contains(&shape);
    let is_linear = views.iter().all(|view| view.spacing == Spacing::Linear);
    if !(panel.is_equal.unwrap_or(is_natural) && is_linear && shape.is_normal()) {
        return None;
    }
    let wanted = shape.clamp(SHAPES[0], SHAPES[1]);
    let (side, factor) = if wanted > shape { (1, wanted / shape) } else { (0, shape / wanted) };
    if is_map || panel.axes[side].range.is_some() || wanted == shape {
        return Some(shape);
    }
    let (first, last) = views[side].ends;
    let more = (factor - 1.0) * (last - first) / 2.0;
    views[side].ends = (first - more, last + more);
    Some(wanted)
}

impl Scene {
    /// `nominal` is about the size that the panel will have.
    fn new(mut panel: Panel, mut views: [View; 2], nominal: [f32; 2]) -> Self {
        let is_map = matches!(panel.ground, Ground::Map(_));
        let shape = equal_shape(&panel, &mut views, is_map);
        let mut hidden = 0;
        let mut beyond = 0;
        let mut cells = None;
        let mut dots = Vec::new();
        let mut coloring = Coloring::Groups;
        match std::mem::take(&mut panel.ground) {
            Ground::Map(map) => cells = Some(map),
            Ground::Cloud(cloud) => {
                hidden = cloud.hidden;
                beyond = cloud.count_beyond(&views);
                coloring = cloud.coloring;
                if cloud.is_dense() {
                    let size = shape.map_or(nominal, |shape| [nominal[0], nominal[0] * shape as f32]);
                    let counts = [size[0].min(2.0 * WIDTH), size[1].min(2.0 * HEIGHT)]
                        .map(|side| side.max(64.0) as usize);
                    cells = Some(cloud.cells(&views, counts, panel.shading.log));
                    if coloring == Coloring::Groups {
                        let label =
                            if cloud.is_over_a_sweep() { "share of the hits" } else { "points in a cell" };
                        panel.shading = Shading {
                            label: label.into(),
                            colormap: Colormap::Density,
                            log: true,
                            keeps_outliers: true,
                            ..Shading::default()
                        };
                    }
                } else {
                    dots = cloud.dots;
                }
            }
            other => panel.ground = other,
        }
        if panel.is_pale() {
            panel.shading.colormap = Colormap::Pale;
        }

        let share = |(x, y): (f64, f64)| [views[0].share(x), views[1].share(y)];
        let is_hidden = |&(x, y): &(f64, f64)| {
            x.is_finite() && y.is_finite() && share((x, y)).iter().any(|share| share.is_nan())
        };
        hidden += panel
            .points()
            .chain(panel.overlay.points())
            .chain(panel.layers.points())
            .filter(is_hidden)
            .count() as u64;
        let is_beyond = |point| {
            share(point).iter().any(|share| !(-1e-6..=1.0 + 1e-6).contains(share) && share.is_finite())
        };
        let is_cut = panel.overlay.points().any(is_beyond);
        panel.add_notes([
            (hidden > 0).then(|| counted(hidden, "point is", "points are") + " not positive, and not drawn"),
            (beyond > 0).then(|| counted(beyond, "point lies", "points lie") + " beyond the axes"),
            is_cut.then(|| "some of what was found lies beyond the axes".to_owned()),
        ]);
        Self { panel, views, cells, dots, coloring, is_map, bar: None, shape }
    }

    /// Values that stand for all that its colour scale shows. `None` if it has no such scale.
    fn sample(&self) -> Option<Vec<f64>> {
        match &self.cells {
            // A density's scale reaches one point or, over a sweep, all of a column's.
            Some(cells) if !self.is_map && self.coloring == Coloring::Groups => {
                Some([cells.sample(), vec![1.0]].concat())
            }
            Some(cells) => Some(cells.sample()),
            None if self.coloring != Coloring::Groups => {
                Some(self.dots.iter().map(|dot| dot.shade).collect())
            }
            None => Some(self.panel.levels.clone()).filter(|levels| !levels.is_empty()),
        }
    }

    /// Outlines the part of this map that the next one enlarges, if it does.
    fn mark_zoom(&mut self, next: &Self) {
        let [across, up] = [0, 1].map(|side| [0.0, 1.0].map(|share| next.views[side].value_at(share)));
        let is_inside = |side: usize, edges: [f64; 2]| {
            let shares = edges.map(|edge| self.views[side].share(edge));
            self.views[side].label == next.views[side].label
                && shares.iter().all(|share| (-0.01..=1.01).contains(share))
                && (shares[1] - shares[0]).abs() < 0.9
        };
        if self.is_map && next.is_map && is_inside(0, across) && is_inside(1, up) {
            let points = [(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)].map(|(i, j)| (across[i], up[j])).into();
            self.panel.layers.layers.push(Layer { style: Style::Solid, color: PALETTE[1], points });
        }
    }

    /// For the layers that need the limits.
    pub fn layers(&mut self) -> &mut Overlay {
        &mut self.panel.layers
    }

    /// The colour bar, if it is drawn.
    pub(super) fn shown_bar(&self) -> Option<&ColorBar> {
        let is_flat = self.cells.as_ref().is_some_and(|cells| matches!(cells.hues, Hues::Flat(_)));
        self.bar.as_ref().filter(|_| !is_flat && !self.panel.is_pale())
    }

    pub(super) fn dot_color(&self, dot: &Dot) -> Rgb {
        match &self.bar {
            _ if self.panel.is_pale() => PALE,
            Some(bar) if bar.view.spacing.position(dot.shade).is_finite() => bar.color(dot.shade),
            Some(_) => WHITE,
            // The last of the palette is too faint for a dot.
            None => PALETTE[dot.shade as usize % 7],
        }
    }

    pub(super) fn line_color(&self, line: usize) -> Rgb {
        match (&self.bar, self.panel.levels.get(line)) {
            (Some(bar), Some(&level)) => bar.color(level),
            _ => self.panel.color(line),
        }
    }

    /// The keys but those of the lines and the fills.
    pub(super) fn other_keys(&self) -> Vec<Key> {
        let of_cells = self.cells.iter().zip(&self.bar).flat_map(|(cells, bar)| cells.keys(bar));
        of_cells.chain(self.panel.overlay.keys.clone()).chain(self.panel.layers.keys.clone()).collect()
    }

    pub(super) fn keys(&self) -> Vec<Key> {
        [self.panel.data_keys(), self.other_keys()].concat()
    }
}

impl Settled {
    /// For the frames of a film, which must not move as notes come and go.
    pub fn without_notes(mut self) -> Self {
        for scene in &mut self.scenes {
            scene.panel.notes.clear();
        }
        self
    }

    /// What tells a panel from the others, as in (a).
    pub(super) fn letter(&self, position: usize) -> Label {
        let letter = char::from(b'a' + (position % 26) as u8).to_string().repeat(1 + position / 26);
        if self.has_letters && self.scenes.len() > 1 {
            format!("({letter})").into()
        } else {
            Label::default()
        }
    }

    /// The colour bar that serves all the panels, if there are several and one does.
    pub(super) fn common_bar(&self) -> Option<&ColorBar> {
        let bar = self.scenes[0].shown_bar()?;
        (self.scenes.len() > 1 && self.scenes.iter().all(|scene| scene.shown_bar() == Some(bar)))
            .then_some(bar)
    }

    /// Whether a panel needs no numbers along one side, since its neighbour below or to the left has the same.
    pub(super) fn is_inner(&self, position: usize, side: usize) -> bool {
        let neighbour = if side == 0 {
            Some(position + self.columns)
        } else {
            (!position.is_multiple_of(self.columns)).then(|| position - 1)
        };
        let is_flat = |scene: &Scene| !matches!(scene.panel.ground, Ground::Space(_));
        let own = &self.scenes[position];
        neighbour.and_then(|k| self.scenes.get(k)).is_some_and(|other| {
            other.views[side] == own.views[side] && other.shape == own.shape && is_flat(other)
        })
    }
}
