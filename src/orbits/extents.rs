//! How far a component moves, which is the scale that all tolerances of a search are relative to.
//!
//! Too large a scale would let a motion pass as closed that is not. Too small a one does little harm, so a trajectory that
//! escapes counts only by its start, and a long approach from far off hardly at all.

/// A component that grows this many times after the first quarter of a run is on its way to infinity.
const ESCAPE: f64 = 100.0;
/// An extent is at least this share of the component's distance from zero.
const MIN_SHARE_OF_VALUE: f64 = 1e-2;
/// It is at most this many times that of the lasting motion, but at least the second share of that of the whole.
const MAX_MULTIPLE_OF_LASTING: f64 = 100.0;
const MIN_SHARE_OF_WHOLE: f64 = 1e-6;

/// One component along one trajectory, from its start to its end.
pub struct Track {
    pub values: Vec<f64>,
    pub has_failed: bool,
}

/// The least and the greatest.
fn bounds(values: &[f64]) -> Option<[f64; 2]> {
    values.iter().map(|&value| [value; 2]).reduce(|[low, high], [value, _]| [low.min(value), high.max(value)])
}

fn width([low, high]: [f64; 2]) -> f64 {
    (high - low).max(MIN_SHARE_OF_VALUE * low.abs().max(high.abs()))
}

impl Track {
    fn escapes(&self) -> bool {
        let early = &self.values[..self.values.len().div_ceil(4)];
        let reached = early.iter().fold(0.0, |most, value| value.abs().max(most));
        self.has_failed || self.values.last().is_some_and(|last| last.abs() > ESCAPE * reached)
    }

    fn whole(&self) -> Option<[f64; 2]> {
        if !self.escapes() {
            return bounds(&self.values);
        }
        // A start at zero says nothing of the units.
        let first_moved = self.values.iter().position(|&value| value != 0.0);
        bounds(&self.values[..first_moved.filter(|&k| k + 1 < self.values.len()).map_or(0, |k| k + 1)])
    }

    /// The bounds of the last quarter, unless the motion is still dying away.
    fn lasting(&self) -> Option<[f64; 2]> {
        let count = self.values.len();
        let earlier = bounds(&self.values[count / 2..3 * count / 4])?;
        bounds(&self.values[3 * count / 4..])
            .filter(|&last| width(last) >= 0.7 * width(earlier) && !self.escapes())
    }
}

/// The width that some bounds span, less the outer quarter on each side. `None` if that is zero.
fn spanned(all: impl Iterator<Item = [f64; 2]>) -> Option<f64> {
    let (mut lows, mut highs): (Vec<f64>, Vec<f64>) = all.map(|[low, high]| (low, high)).unzip();
    lows.sort_by(f64::total_cmp);
    highs.sort_by(|a, b| b.total_cmp(a));
    let from = |rank: usize| Some(width([*lows.get(rank)?, *highs.get(rank)?])).filter(|&width| width > 0.0);
    from(lows.len() / 4).or(from(0))
}

/// Zero if the component never leaves zero.
pub fn extent(tracks: &[Track]) -> f64 {
    let whole = spanned(tracks.iter().filter_map(Track::whole)).unwrap_or(0.0);
    match spanned(tracks.iter().filter_map(Track::lasting)) {
        Some(lasting) => (MAX_MULTIPLE_OF_LASTING * lasting).clamp(MIN_SHARE_OF_WHOLE * whole, whole),
        None => whole,
    }
}
