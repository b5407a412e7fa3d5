//! Axis ticks: a range of values and the room it has go in; round values, placed and labelled, come out.

use super::text;

pub const TICK_SIZE: f32 = 24.0;

pub struct Tick {
    /// From 0 at the left or bottom of the axis to 1 at its other end.
    pub at: f32,
    /// Empty for a minor tick.
    pub label: String,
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
    fn place(self, fraction: f64) -> Option<f32> {
        let at = self.inset + fraction * (1.0 - 2.0 * self.inset);
        (-1e-6..=1.0 + 1e-6).contains(&at).then_some(at.clamp(0.0, 1.0) as f32)
    }

    fn fits(self, ticks: &[Tick]) -> bool {
        let half = |tick: &Tick| match self.horizontal {
            true => text::width(&tick.label, TICK_SIZE) / 2.0 + 16.0,
            false => TICK_SIZE,
        };
        let major: Vec<&Tick> = ticks.iter().filter(|tick| !tick.label.is_empty()).collect();
        major.windows(2).all(|p| (p[1].at - p[0].at).abs() * self.length >= half(p[0]) + half(p[1]))
    }
}

impl Axis {
    pub fn linear(first: f64, last: f64, room: Room) -> Self {
        Self::round_steps(first, last, room, |v| fraction(v, first, last))
    }

    /// Falls back to a linear axis unless both ends have the same sign.
    pub fn log(first: f64, last: f64, room: Room) -> Self {
        let sign = first.signum();
        let (a, b) = ((sign * first).log10(), (sign * last).log10());
        if !(a.is_finite() && b.is_finite()) || (a - b).abs() < 1e-9 {
            return Self::linear(first, last, room);
        }
        let position = |v: f64| fraction((sign * v).log10(), a, b);
        let decades = (a - b).abs();
        if decades < 1.0 {
            return Self::round_steps(first, last, room, position);
        }
        let plain = a.min(b) >= -3.01 && a.max(b) <= 4.01;
        let with = |labelled: &[i128], stride: i32| {
            let mut ticks = Vec::new();
            for e in a.min(b).floor() as i32 - 1..=a.max(b).ceil() as i32 {
                for m in 1..if decades <= 12.0 { 10 } else { 2 } {
                    let n = m * sign as i128;
                    let major = labelled.contains(&m) && e % stride == 0;
                    let label = if major { decimal(n, e, plain) } else { String::new() };
                    let at = room.place(position(value(n, e))).filter(|_| major || decades <= 100.0);
                    ticks.extend(at.map(|at| Tick { at, label }));
                }
            }
            ticks
        };
        let fine = (decades < 2.5).then(|| with(&[1, 2, 5], 1));
        let strides = [1, 2, 5, 10, 20, 50, 100].into_iter().filter(|&s| decades <= 12.0 * f64::from(s));
        let ticks = fine.into_iter().chain(strides.map(|s| with(&[1], s))).find(|ticks| room.fits(ticks));
        Self { ticks: ticks.unwrap_or_default(), offset: None }
    }

    /// Evenly spaced values, labelled as densely as there is room for.
    pub fn listed(values: &[f64], room: Room) -> Self {
        let last = values.len().saturating_sub(1) as f64;
        let mut stride = values.len().div_ceil(24).max(1);
        loop {
            let shown = || values.iter().enumerate().step_by(stride);
            // As few digits as tell neighbours apart.
            let distinct = |&digits: &usize| {
                let mut pairs = shown().zip(shown().skip(1));
                pairs.all(|((_, &a), (_, &b))| a == b || number(a, digits) != number(b, digits))
            };
            let digits = (4..17).find(distinct).unwrap_or(17);
            let tick = |(i, &v): (usize, &f64)| {
                Some(Tick { at: room.place(fraction(i as f64, 0.0, last))?, label: number(v, digits) })
            };
            let ticks: Vec<Tick> = shown().filter_map(tick).collect();
            if room.fits(&ticks) {
                return Self { ticks, offset: None };
            }
            stride += stride.div_ceil(8);
        }
    }

    /// `label`, with the offset if there is one.
    pub fn caption(&self, label: &str) -> String {
        match &self.offset {
            Some(offset) => format!("{label}  (offset {offset})"),
            None => label.to_owned(),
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
        let (low, high) = (first.min(last), first.max(last));
        let least = (high / 10.0 - low / 10.0).max(low.abs().max(high.abs()) * f64::EPSILON);
        if low < high && least > 1e-320 {
            let power = least.log10().floor() as i32;
            for (m, e) in (power..power + 2).flat_map(|e| [(1, e), (2, e), (5, e)]) {
                let step = value(m, e);
                if step < least * 0.999 {
                    continue;
                }
                let placed: Vec<(i128, f32)> = ((low / step) as i128 - 2..=(high / step) as i128 + 2)
                    .filter_map(|k| Some((k * m, room.place(position(value(k * m, e)))?)))
                    .collect();
                let axis = Self::labelled(&placed, e);
                if axis.ticks.len() >= 2 && room.fits(&axis.ticks) {
                    return axis;
                }
            }
        }
        let ends = [first, last];
        Self::listed(&ends[..if low < high { 2 } else { 1 }], room)
    }

    /// Labels the values n × 10^e, which ascend.
    fn labelled(placed: &[(i128, f32)], e: i32) -> Self {
        let (Some(&(low, _)), Some(&(high, _))) = (placed.first(), placed.last()) else {
            return Self::default();
        };
        // The roundest number in range, so that one label is 0.
        let round = |p: u32| high.div_euclid(10i128.pow(p)) * 10i128.pow(p);
        let base = match low.abs().max(high.abs()) >= 1_000_000 {
            true => (0..20).rev().map(round).find(|&n| n >= low).unwrap_or(low),
            false => 0,
        };
        let digits = (low - base).abs().max((high - base).abs()).max(1).ilog10() as i32;
        let plain = (-3..6).contains(&(digits + e));
        let label = |n: i128| if plain || n != 0 { decimal(n, e, plain) } else { "0".to_owned() };
        Self {
            ticks: placed.iter().map(|&(n, at)| Tick { at, label: label(n - base) }).collect(),
            offset: (base != 0).then(|| format!("{}{}", if base > 0 { "+" } else { "" }, shortest(base, e))),
        }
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

/// n × 10^e. Parsing rounds correctly over the whole range of exponents, which `powi` does not.
fn value(n: i128, e: i32) -> f64 {
    format!("{n}e{e}").parse().unwrap_or(f64::NAN)
}

/// `v` to at most `digits` significant digits.
fn number(v: f64, digits: usize) -> String {
    let text = format!("{v:.*e}", digits - 1).replace('.', "");
    match text.split_once('e').map(|(n, e)| (n.parse(), e.parse::<i32>())) {
        Some((Ok(n), Ok(e))) => shortest(n, e + 1 - digits as i32),
        _ => text.replace("inf", "∞").replace('-', "−"),
    }
}

fn shortest(mut n: i128, mut e: i32) -> String {
    if n == 0 {
        return "0".to_owned();
    }
    while n % 10 == 0 {
        (n, e) = (n / 10, e + 1);
    }
    decimal(n, e, (-4..6).contains(&(n.abs().ilog10() as i32 + e)))
}

/// n × 10^e, written out if `plain` and with a power of ten otherwise.
fn decimal(n: i128, e: i32, plain: bool) -> String {
    let sign = if n < 0 { "−" } else { "" };
    let digits = n.abs().to_string();
    let places = e.unsigned_abs() as usize;
    if plain && e >= 0 {
        return format!("{sign}{digits}{}", "0".repeat(if n == 0 { 0 } else { places }));
    }
    if plain {
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, rest) = padded.split_at(padded.len() - places);
        return format!("{sign}{whole}.{rest}");
    }
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |c: char| c.to_digit(10).map_or('⁻', |d| RAISED[d as usize]);
    let power: String = (e + digits.len() as i32 - 1).to_string().chars().map(raise).collect();
    match (&digits[..1], digits[1..].trim_end_matches('0')) {
        ("1", "") => format!("{sign}10{power}"),
        (lead, "") => format!("{sign}{lead}×10{power}"),
        (lead, rest) => format!("{sign}{lead}.{rest}×10{power}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOM: Room = Room { length: 1000.0, horizontal: true, inset: 0.0 };

    fn labels(axis: &Axis) -> String {
        axis.ticks.iter().map(|t| t.label.as_str()).filter(|l| !l.is_empty()).collect::<Vec<_>>().join(" ")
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
    fn shared_digits_become_an_offset() {
        let axis = Axis::linear(-9.81 - 2.6e-9, -9.81 + 2.6e-9, ROOM);
        assert_eq!(labels(&axis), "−2×10⁻⁹ −10⁻⁹ 0 10⁻⁹ 2×10⁻⁹");
        assert_eq!(axis.caption("E"), "E  (offset −9.81)");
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
