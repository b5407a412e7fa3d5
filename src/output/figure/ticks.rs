//! Axis ticks: a range of values and the room it has go in; round values, placed and labelled, come out.

use std::f64::consts::PI;

use super::decimal::{Decimal, rounded};
use super::label::Label;
use super::text::{self, TICK_SIZE};

const MAX_NAME_WIDTH: f32 = 400.0;

pub struct Tick {
    /// From 0 at the left or bottom of the axis to 1 at its other end.
    pub at: f32,
    /// Empty for a minor tick.
    pub label: Label,
}

impl Tick {
    pub fn length(&self) -> f32 {
        if self.label.is_empty() { 5.0 } else { 9.0 }
    }
}

#[derive(Default)]
pub struct Axis {
    pub ticks: Vec<Tick>,
    /// A number to add to every label, where they would otherwise share many leading digits.
    pub offset: Option<String>,
}

/// The space that an axis has.
#[derive(Clone, Copy)]
pub struct Room {
    pub length: f32,
    pub horizontal: bool,
    /// The share of the length, at each end, that lies beyond the first and the last value.
    pub inset: f64,
}

impl Room {
    /// The share of the length at which a value lies that is this fraction of the way from the first to the last.
    pub fn share(self, fraction: f64) -> f64 {
        self.inset + fraction * (1.0 - 2.0 * self.inset)
    }

    /// The same, or `None` beyond the axis.
    fn place(self, fraction: f64) -> Option<f32> {
        let at = self.share(fraction);
        (-1e-6..=1.0 + 1e-6).contains(&at).then_some(at.clamp(0.0, 1.0) as f32)
    }

    /// How far a label reaches on each side of its tick, with a gap.
    fn reach(self, tick: &Tick) -> f32 {
        if self.horizontal { text::width(&tick.label, TICK_SIZE) / 2.0 + 14.0 } else { 0.9 * TICK_SIZE }
    }

    /// Whether no two labels touch.
    fn fits(self, ticks: &[Tick]) -> bool {
        let major: Vec<&Tick> = ticks.iter().filter(|tick| !tick.label.is_empty()).collect();
        major.windows(2).all(|pair| {
            (pair[1].at - pair[0].at).abs() * self.length >= self.reach(pair[0]) + self.reach(pair[1])
        })
    }
}

/// A range whose ends have one sign, as the logarithms of their sizes.
struct LogRange {
    sign: f64,
    first: f64,
    last: f64,
}

impl LogRange {
    fn decades(&self) -> f64 {
        (self.first - self.last).abs()
    }

    fn fraction(&self, value: f64) -> f64 {
        fraction((self.sign * value).log10(), self.first, self.last)
    }

    /// Labels the `labelled` multiples of each power of ten whose exponent `stride` divides.
    fn ticks(&self, labelled: &[i128], stride: i32, room: Room) -> Vec<Tick> {
        let low = self.first.min(self.last);
        let high = self.first.max(self.last);
        let is_plain = low >= -3.01 && high <= 4.01;
        let max_multiple = if self.decades() <= 12.0 { 9 } else { 1 };
        let mut ticks = Vec::new();
        for exponent in low.floor() as i32 - 1..=high.ceil() as i32 {
            for multiple in 1..=max_multiple {
                let number = Decimal::new(multiple * self.sign as i128, exponent);
                let Some(at) = room.place(self.fraction(number.value())) else { continue };
                if labelled.contains(&multiple) && exponent % stride == 0 {
                    ticks.push(Tick {
                        at,
                        label: if is_plain { number.plain() } else { number.scientific() }.into(),
                    });
                } else if self.decades() <= 100.0 {
                    ticks.push(Tick { at, label: Label::default() });
                }
            }
        }
        ticks
    }
}

/// For a whole number over a power of two.
fn multiple_of_pi(multiple: f64) -> String {
    let below =
        (0..).map(|power| 2f64.powi(power)).find(|below| (multiple * below).fract() == 0.0).unwrap_or(1.0);
    let sign = if multiple < 0.0 { "−" } else { "" };
    let above = match (multiple * below).abs() {
        0.0 => return "0".to_owned(),
        1.0 => String::new(),
        above => above.to_string(),
    };
    if below == 1.0 { format!("{sign}{above}π") } else { format!("{sign}{above}π/{below}") }
}

/// The fewest significant digits, from 4, that tell neighbours apart.
pub fn digits_needed(values: &[f64]) -> usize {
    let differ = |a: f64, b: f64, digits| a == b || rounded(a, digits) != rounded(b, digits);
    (4..17).find(|&digits| values.windows(2).all(|pair| differ(pair[0], pair[1], digits))).unwrap_or(17)
}

impl Axis {
    pub fn linear(first: f64, last: f64, room: Room) -> Self {
        Self::round_steps(first, last, room, |v| fraction(v, first, last))
    }

    /// Falls back to a linear axis unless both ends have the same sign.
    pub fn log(first: f64, last: f64, room: Room) -> Self {
        let sign = first.signum();
        let range = LogRange { sign, first: (sign * first).log10(), last: (sign * last).log10() };
        let decades = range.decades();
        if !decades.is_finite() || decades < 1e-9 {
            return Self::linear(first, last, room);
        }
        if decades < 1.0 {
            return Self::round_steps(first, last, room, |value| range.fraction(value));
        }
        // From the most labels to the fewest.
        let mut choices: Vec<(&[i128], i32)> = Vec::new();
        if decades < 2.5 {
            choices.push((&[1, 2, 5], 1));
        }
        for stride in [1, 2, 5, 10, 20, 50, 100] {
            if decades <= 12.0 * f64::from(stride) {
                choices.push((&[1], stride));
            }
        }
        for (labelled, stride) in choices {
            let ticks = range.ticks(labelled, stride, room);
            if room.fits(&ticks) {
                return Self { ticks, offset: None };
            }
        }
        Self::default()
    }

    /// Simple multiples of π. `None` if too few or too many of those lie on the axis.
    pub fn angles(first: f64, last: f64, room: Room) -> Option<Self> {
        let [low, high] = [first.min(last), first.max(last)].map(|end| end / PI);
        let mut steps =
            (-6..=10).filter(|&power| high - low <= 7.0 * 2f64.powi(power) && high.max(-low) < 1e4);
        steps.find_map(|power| {
            let step = 2f64.powi(power);
            let mut ticks = Vec::new();
            for count in (low / step).floor() as i64 - 1..=(high / step).ceil() as i64 + 1 {
                let turns = count as f64 * step;
                let at = room.place(fraction(turns * PI, first, last));
                ticks.extend(at.map(|at| Tick { at, label: multiple_of_pi(turns).into() }));
            }
            (ticks.len() >= 2 && room.fits(&ticks)).then_some(Self { ticks, offset: None })
        })
    }

    /// A name for each whole number from 0, or for as many as there is room for.
    pub fn named(names: &[Label], first: f64, last: f64, room: Room) -> Self {
        let tick = |(k, name): (usize, &Label)| {
            let at = room.place(fraction(k as f64, first, last))?;
            Some(Tick { at, label: text::fitted(name, TICK_SIZE, MAX_NAME_WIDTH) })
        };
        let every =
            |stride: usize| names.iter().enumerate().step_by(stride).filter_map(tick).collect::<Vec<_>>();
        let is_spaced = |ticks: &Vec<Tick>| {
            ticks.windows(2).all(|pair| (pair[1].at - pair[0].at) * room.length >= TICK_SIZE)
        };
        Self { ticks: (1..).map(every).find(is_spaced).unwrap_or_default(), offset: None }
    }

    /// Evenly spaced values, labelled as densely as there is room for.
    pub fn listed(values: &[f64], room: Room) -> Self {
        let last = values.len().saturating_sub(1) as f64;
        let mut stride = values.len().div_ceil(24).max(1);
        loop {
            let shown: Vec<f64> = values.iter().copied().step_by(stride).collect();
            let digits = digits_needed(&shown);
            let mut ticks = Vec::new();
            for (position, &value) in shown.iter().enumerate() {
                if let Some(at) = room.place(fraction((position * stride) as f64, 0.0, last)) {
                    ticks.push(Tick { at, label: rounded(value, digits).into() });
                }
            }
            if room.fits(&ticks) {
                return Self { ticks, offset: None };
            }
            stride += stride.div_ceil(8);
        }
    }

    /// `label`, with the offset if there is one.
    pub fn caption(&self, label: &Label) -> Label {
        match &self.offset {
            Some(offset) => label.clone().then(format!(" (offset {offset})")),
            None => label.clone(),
        }
    }

    pub fn widest(&self) -> f32 {
        self.ticks.iter().map(|tick| text::width(&tick.label, TICK_SIZE)).fold(0.0, f32::max).ceil()
    }

    /// Multiples of 1, 2 or 5 times a power of ten. They are counted in integers, so labels are exact.
    fn round_steps(first: f64, last: f64, room: Room, position: impl Fn(f64) -> f64) -> Self {
        if !(first.is_finite() && last.is_finite()) {
            return Self::default();
        }
        let low = first.min(last);
        let high = first.max(last);
        let min_step = (high / 10.0 - low / 10.0).max(low.abs().max(high.abs()) * f64::EPSILON);
        if low < high && min_step > 1e-320 {
            let power = min_step.log10().floor() as i32;
            for (multiple, exponent) in (power..power + 2).flat_map(|e| [(1, e), (2, e), (5, e)]) {
                let step = Decimal::new(multiple, exponent).value();
                if step < min_step * 0.999 {
                    continue;
                }
                let mut placed = Vec::new();
                for steps in (low / step) as i128 - 2..=(high / step) as i128 + 2 {
                    let significand = steps * multiple;
                    if let Some(at) = room.place(position(Decimal::new(significand, exponent).value())) {
                        placed.push((significand, at));
                    }
                }
                let axis = Self::labelled(&placed, exponent);
                if axis.ticks.len() >= 2 && room.fits(&axis.ticks) {
                    return axis;
                }
            }
        }
        if low < high { Self::listed(&[first, last], room) } else { Self::listed(&[first], room) }
    }

    /// `placed` holds each tick's significand, in ascending order, and its place.
    fn labelled(placed: &[(i128, f32)], exponent: i32) -> Self {
        let (Some(&(low, _)), Some(&(high, _))) = (placed.first(), placed.last()) else {
            return Self::default();
        };
        let mut base = 0;
        if low.abs().max(high.abs()) >= 1_000_000 {
            // The roundest number in range, so that one label is 0.
            let round_down = |zeros: u32| high.div_euclid(10i128.pow(zeros)) * 10i128.pow(zeros);
            base = (0..20).rev().map(round_down).find(|&round| round >= low).unwrap_or(low);
        }
        let magnitude = (low - base).abs().max((high - base).abs()).max(1).ilog10() as i32 + exponent;
        let mut axis = Self::default();
        for &(significand, at) in placed {
            let number = Decimal::new(significand - base, exponent);
            let label = if (-3..6).contains(&magnitude) { number.plain() } else { number.scientific() };
            axis.ticks.push(Tick { at, label: label.into() });
        }
        if base != 0 {
            let plus = if base > 0 { "+" } else { "" };
            axis.offset = Some(format!("{plus}{}", Decimal::new(base, exponent).shortest()));
        }
        axis
    }
}

/// How far `v` lies from `first` towards `last`, without overflow; the middle if they are equal.
pub fn fraction(v: f64, first: f64, last: f64) -> f64 {
    if first == last {
        0.5
    } else if (last - first).is_finite() && (v - first).is_finite() {
        (v - first) / (last - first)
    } else {
        (v / 2.0 - first / 2.0) / (last / 2.0 - first / 2.0)
    }
}

/// The least and the greatest of the finite values.
pub fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.filter(|v| v.is_finite()).map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Room = Room { length: 1000.0, horizontal: true, inset: 0.0 };

    fn labels(axis: &Axis) -> String {
        axis.ticks
            .iter()
            .flat_map(|tick| tick.label.spans())
            .map(|(text, _)| text)
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn linear_ticks_are_round() {
        assert_eq!(labels(&Axis::linear(-3.2, 3.2, ROOM)), "−3 −2 −1 0 1 2 3");
        assert_eq!(labels(&Axis::linear(0.0, 3e-9, ROOM)).split(' ').nth(3), Some("1.5×10⁻⁹"));
        let reversed = Axis::linear(1.2, 0.0, ROOM);
        assert_eq!(labels(&reversed), "0.0 0.2 0.4 0.6 0.8 1.0 1.2");
        assert_eq!(reversed.ticks[0].at, 1.0);
    }

    #[test]
    fn angles_are_multiples_of_pi() {
        assert_eq!(labels(&Axis::angles(-3.2, 3.2, ROOM).unwrap()), "−π −π/2 0 π/2 π");
        assert_eq!(labels(&Axis::angles(0.0, 40.0, ROOM).unwrap()), "0 2π 4π 6π 8π 10π 12π");
        assert_eq!(labels(&Axis::angles(2.0, 5.0, ROOM).unwrap()), "3π/4 π 5π/4 3π/2");
        assert!(Axis::angles(1.0, 1.001, ROOM).is_none() && Axis::angles(0.0, f64::MAX, ROOM).is_none());
    }

    #[test]
    fn shared_digits_become_an_offset() {
        let axis = Axis::linear(-9.81 - 2.6e-9, -9.81 + 2.6e-9, ROOM);
        assert_eq!(labels(&axis), "−2×10⁻⁹ −10⁻⁹ 0 10⁻⁹ 2×10⁻⁹");
        assert_eq!(axis.caption(&"E".into()), "E (offset −9.81)".into());
    }

    #[test]
    fn log_and_listed_ticks() {
        assert_eq!(labels(&Axis::log(1e-6, 1e-3, ROOM)), "10⁻⁶ 10⁻⁵ 10⁻⁴ 10⁻³");
        assert_eq!(labels(&Axis::log(-1.0, -20.0, ROOM)), "−1 −2 −5 −10 −20");
        assert_eq!(labels(&Axis::listed(&[0.1, 1.00001, 1.00002, -3e9], ROOM)), "0.1 1.00001 1.00002 −3×10⁹");
    }

    #[test]
    fn any_bounds_give_ticks_that_fit() {
        let ends =
            [0.0, 5e-324, 1e-310, 1.0, 1f64.next_up(), -7.0, f64::MAX, f64::MIN, f64::NAN, f64::INFINITY];
        for (a, b) in ends.into_iter().flat_map(|a| ends.map(|b| (a, b))) {
            for axis in [Axis::linear(a, b, ROOM), Axis::log(a, b, ROOM)] {
                assert!(ROOM.fits(&axis.ticks), "{a} {b}");
                assert_eq!(labels(&axis).is_empty(), !(a.is_finite() && b.is_finite()), "{a} {b}");
            }
        }
    }
}
