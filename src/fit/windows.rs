//! Cuts a recording into windows in which every column is nearly a parabola: about a third of a swing each, however fast
//! the motion is there. Multiple shooting puts a node in the middle of each, away from kinks and impacts.

use std::ops::Range;

use super::sensors::SensorProfile;
use super::triangle::Rows;
use crate::measurements::Series;

const MIN_ROWS: usize = 4;
const MAX_ROWS: usize = 2048;
const GROWTH: f64 = 1.3;
/// Beside its noise, a column may miss the parabola by this share of its range in the window, or of its whole spread.
const SHARE_OF_RANGE: f64 = 0.02;
const SHARE_OF_SPREAD: f64 = 0.003;
/// A window is at most this many times as long as the median one, and at most this share of the recording.
const MAX_LENGTH: f64 = 3.0;
const MAX_SHARE: f64 = 0.125;
/// It spans at most this share of a period that must be resolved.
const SHARE_OF_PERIOD: f64 = 0.5;
/// A time without rows is a gap if it is this many times as long as the median window.
const GAP: f64 = 2.0;

/// A column's value at a node and, if the window shows it, its rate of change.
#[derive(Clone, Copy)]
pub struct Target {
    pub value: f64,
    pub slope: Option<f64>,
}

/// A time at which the state is estimated.
pub struct Node {
    pub time: f64,
    /// For each sensor.
    pub targets: Vec<Option<Target>>,
    /// The length of its window.
    pub reach: f64,
    pub follows_gap: bool,
}

/// The cubic through one column in a window, in powers of the time since `centre`, over `reach`.
struct LocalFit {
    rows: Rows,
    points: usize,
    range: f64,
    reach: f64,
}

impl LocalFit {
    fn new(series: &Series, sensor: usize, window: Range<usize>, centre: f64) -> Self {
        let values = &series.values[sensor];
        let reach = (series.times[window.end - 1] - series.times[window.start]).max(f64::MIN_POSITIVE);
        let present: Vec<usize> = window.filter(|&row| !values[row].is_nan()).collect();
        let mut rows = Rows::zeros(present.len(), 5);
        for (k, &row) in present.iter().enumerate() {
            let x = (series.times[row] - centre) / reach;
            for (column, cell) in [1.0, x, x * x, x * x * x, -values[row]].into_iter().enumerate() {
                rows[(k, column)] = cell;
            }
        }
        let low = rows.residuals().iter().copied().fold(f64::INFINITY, f64::min);
        let range = rows.residuals().iter().fold(0.0, |range, value| (value - low).max(range));
        rows.triangularise();
        Self { rows: rows.block(0..5, 0), points: present.len(), range, reach }
    }

    fn is_a_parabola(&self, profile: &SensorProfile) -> bool {
        let Some(freedom @ 1..) = self.points.checked_sub(3) else { return true };
        let freedom = freedom as f64;
        let misses = self.rows.residuals()[3].hypot(self.rows.residuals()[4]) / freedom.sqrt();
        let by_chance = profile.noise * (1.2 + 2.0 / freedom.sqrt());
        misses <= by_chance.max(SHARE_OF_RANGE * self.range).max(SHARE_OF_SPREAD * profile.spread)
    }

    fn target(&self) -> Option<Target> {
        // Points that bunch together do not determine the higher powers.
        let terms = (0..4).take_while(|&k| self.rows[(k, k)].abs() > 3e-3).count();
        let coefficients = self.rows.solve(terms, &[], 1.0);
        Some(Target {
            value: *coefficients.first()?,
            slope: coefficients.get(1).map(|slope| slope / self.reach),
        })
    }
}

struct Cutter<'a> {
    series: &'a Series,
    profiles: &'a [SensorProfile],
}

impl Cutter<'_> {
    fn length(&self, window: &Range<usize>) -> f64 {
        self.series.times[window.end - 1] - self.series.times[window.start]
    }

    fn is_smooth(&self, window: Range<usize>) -> bool {
        let centre = self.series.times[window.start.midpoint(window.end)];
        let mut sensors = self.profiles.iter().enumerate();
        sensors.all(|(sensor, profile)| {
            LocalFit::new(self.series, sensor, window.clone(), centre).is_a_parabola(profile)
        })
    }

    /// Windows that share no row, and cover `rows`.
    fn windows(&self, rows: Range<usize>, longest: f64) -> Vec<Range<usize>> {
        let mut windows = Vec::new();
        let mut first = rows.start;
        while first < rows.end {
            let mut window = first..rows.end.min(first + MIN_ROWS);
            while window.end < rows.end {
                let count = ((GROWTH * window.len() as f64).ceil() as usize).min(MAX_ROWS);
                let longer = first..rows.end.min(first + count);
                if longer == window || self.length(&longer) > longest || !self.is_smooth(longer.clone()) {
                    break;
                }
                window = longer;
            }
            first = window.end;
            windows.push(window);
        }
        windows
    }

    fn node(&self, window: &Range<usize>, time: f64) -> Node {
        let target = |sensor| LocalFit::new(self.series, sensor, window.clone(), time).target();
        let is_near = self.series.times[window.start] - time <= 0.25 * self.length(window);
        let targets = (0..self.profiles.len()).map(|sensor| target(sensor).filter(|_| is_near)).collect();
        Node { time, targets, reach: self.length(window), follows_gap: false }
    }

    /// The runs of rows between gaps. A few rows alone stay with their neighbours.
    fn stretches(&self, gap: f64) -> Vec<Range<usize>> {
        let times = &self.series.times;
        let mut stretches = Vec::new();
        let mut first = 0;
        for row in 1..times.len().saturating_sub(MIN_ROWS) {
            let has_length = times[row - 1] > times[first] && times[row] < times[times.len() - 1];
            if times[row] - times[row - 1] > gap && row - first >= MIN_ROWS && has_length {
                stretches.push(first..row);
                first = row;
            }
        }
        stretches.push(first..times.len());
        stretches
    }
}

/// In order of time. The first is at the recording's start, and each is earlier than a row that follows it with no gap.
/// They also resolve an oscillation of this period, which may hide in the noise.
pub fn nodes(series: &Series, profiles: &[SensorProfile], period: f64) -> Vec<Node> {
    let cutter = Cutter { series, profiles };
    let longest = MAX_SHARE * (series.end() - series.start);
    let first_windows = cutter.windows(0..series.times.len(), longest);
    let mut lengths: Vec<f64> = first_windows.iter().map(|window| cutter.length(window)).collect();
    lengths.sort_by(f64::total_cmp);
    let median = lengths[lengths.len() / 2];

    let mut nodes: Vec<Node> = Vec::new();
    for stretch in cutter.stretches(GAP * median) {
        let windows =
            cutter.windows(stretch.clone(), longest.min(MAX_LENGTH * median).min(SHARE_OF_PERIOD * period));
        let follows_gap = stretch.start > 0;
        let first_time = if follows_gap { series.times[stretch.start] } else { series.start };
        nodes.push(Node { follows_gap, ..cutter.node(&windows[0], first_time) });
        for window in &windows {
            let time = series.times[window.start.midpoint(window.end - 1)];
            let is_apart = time - nodes[nodes.len() - 1].time > 0.25 * cutter.length(window);
            if is_apart && time < series.times[stretch.end - 1] && window.len() >= MIN_ROWS {
                nodes.push(cutter.node(window, time));
            }
        }
    }
    nodes
}
