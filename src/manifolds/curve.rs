//! A curve that grows at its tip, in pieces that no chord joins.

use nalgebra::DVector;

use crate::continuation::Space;

/// A manifold begins along its eigenvector for this far. It is wrong there by about the square of this.
pub const FIRST_CHORD: f64 = 1e-6;
/// The longest chord near the saddle.
const MAX_CHORD: f64 = 0.005;
/// Beyond this distance from the saddle, chords grow and lengths count less in proportion. So a curve can go far and return.
const NEAR: f64 = 2.0;
/// A chord this short may go round a corner.
const CORNER: f64 = 1e-6;
/// The most that a chord may differ from the tangents at its ends, in radians; and that below which the next is longer.
const ALLOWED_TURN: f64 = 0.08;
const GENTLE_TURN: f64 = 0.035;
/// A chord may differ by this share from the length that the derivatives at its ends foretell.
const ALLOWED_STRETCH: f64 = 0.2;
/// A curve has at most this many knots, and the second number more for each unit of its length.
const MAX_KNOTS: [f64; 2] = [8000.0, 2000.0];

#[derive(Clone)]
pub struct Knot {
    /// Angles are not wrapped.
    pub point: DVector<f64>,
    /// Of length 1.
    pub tangent: DVector<f64>,
}

/// How well a new knot continues a curve.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Gentle,
    Allowed,
    /// The step was too long, or crossed a discontinuity.
    Refused,
}

pub struct Curve {
    pub knots: Vec<Knot>,
    /// The arclength at each knot. A break counts as a short chord.
    places: Vec<f64>,
    /// The first knot of each piece.
    firsts: Vec<usize>,
    /// The arclength, with what is far from the saddle counted less.
    length: f64,
    periods: Vec<Option<f64>>,
}

/// A direction of length 1, whose first component of any size is positive.
pub fn oriented(direction: &DVector<f64>) -> DVector<f64> {
    let unit = direction.normalize();
    let sign = unit.iter().find(|part| part.abs() > 1e-6).map_or(1.0, |part| part.signum());
    unit * sign
}

impl Curve {
    pub fn new(space: &Space, saddle: Knot) -> Self {
        Self {
            knots: vec![saddle],
            places: vec![0.0],
            firsts: vec![0],
            length: 0.0,
            periods: space.periods.clone(),
        }
    }

    pub fn tip(&self) -> &Knot {
        &self.knots[self.knots.len() - 1]
    }

    pub fn length(&self) -> f64 {
        self.length
    }

    /// The most knots that a curve of this length may have.
    pub fn max_knots(length: f64) -> usize {
        (MAX_KNOTS[0] + MAX_KNOTS[1] * length) as usize
    }

    fn coarseness(&self) -> f64 {
        let offset = &self.tip().point - &self.knots[0].point;
        let lines = offset.iter().zip(&self.periods).filter(|(_, period)| period.is_none());
        lines.map(|(part, _)| part.abs() / NEAR).fold(1.0, f64::max)
    }

    pub fn max_chord(&self) -> f64 {
        MAX_CHORD * self.coarseness()
    }

    /// The way from the tip to a point, the short way round.
    pub fn way_to(&self, point: &DVector<f64>) -> DVector<f64> {
        let mut way = point - &self.tip().point;
        for (part, period) in way.iter_mut().zip(&self.periods) {
            *part -= period.map_or(0.0, |period| period * (*part / period).round());
        }
        way
    }

    /// `foretold` is the chord's length by the derivatives at its ends, and `error` that of the knot.
    pub fn fit(&self, knot: &Knot, foretold: f64, error: f64) -> Fit {
        let way = self.way_to(&knot.point);
        let chord = way.norm();
        if chord.max(foretold) <= CORNER + error {
            return Fit::Gentle;
        }
        let turn = [&self.tip().tangent, &knot.tangent].map(|tangent| (tangent - &way / chord).norm());
        let turn = turn[0].max(turn[1]);
        let is_foretold = (chord - foretold).abs() <= ALLOWED_STRETCH * foretold;
        if !(is_foretold && turn <= ALLOWED_TURN && chord <= 1.5 * self.max_chord()) {
            Fit::Refused
        } else if turn <= GENTLE_TURN {
            Fit::Gentle
        } else {
            Fit::Allowed
        }
    }

    pub fn extend(&mut self, knot: Knot) {
        let way = self.way_to(&knot.point);
        self.length += way.norm() / self.coarseness();
        self.places.push(self.places[self.places.len() - 1] + way.norm());
        self.knots.push(Knot { point: &self.tip().point + way, ..knot });
    }

    pub fn begin_piece(&mut self, knot: Knot) {
        self.firsts.push(self.knots.len());
        self.places.push(self.places[self.places.len() - 1] + CORNER);
        self.knots.push(knot);
    }

    /// The positions of each piece's knots.
    pub fn pieces(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let ends = self.firsts.iter().skip(1).copied().chain([self.knots.len()]);
        self.firsts.iter().zip(ends).map(|(&first, end)| first..end)
    }

    /// Where the piece that has this place ends, and where the next one begins.
    pub fn end_of_piece(&self, place: f64) -> (f64, Option<f64>) {
        match self.firsts.get(self.firsts.partition_point(|&first| self.places[first] <= place)) {
            Some(&next) => (self.places[next - 1], Some(self.places[next])),
            None => (self.places[self.places.len() - 1], None),
        }
    }

    /// The knot at a place within a piece, by cubic Hermite interpolation.
    pub fn at(&self, place: f64) -> Knot {
        let k = self.places.partition_point(|&known| known <= place) - 1;
        let from = &self.knots[k];
        let Some(to) = self.knots.get(k + 1).filter(|_| place > self.places[k]) else { return from.clone() };
        let chord = self.places[k + 1] - self.places[k];
        let u = (place - self.places[k]) / chord;
        let mean = (&to.point - &from.point) / chord;
        let early = &from.tangent - &mean;
        let late = &to.tangent - &mean;
        let point = &from.point + (&mean + (&early * (1.0 - u) - &late * u) * (1.0 - u)) * (u * chord);
        let slope = mean + early * ((1.0 - u) * (1.0 - 3.0 * u)) + late * (u * (3.0 * u - 2.0));
        Knot { point, tangent: slope.normalize() }
    }
}
