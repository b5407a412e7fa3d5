//! The distance from a point to the nearest of some points or segments, by a tree of bounding boxes.

use std::ops::Range;

const LEAF: usize = 8;

/// A segment between two points, which may be the same. All within `thickness` of it is at distance zero.
#[derive(Clone, Copy)]
pub struct Segment {
    pub ends: [usize; 2],
    pub thickness: f64,
}

struct Branch {
    segments: Range<usize>,
    /// The second child. The first follows its parent.
    second: Option<usize>,
}

pub struct Tree {
    width: usize,
    points: Vec<f64>,
    segments: Vec<Segment>,
    branches: Vec<Branch>,
    /// For each branch, the least and the greatest value of each coordinate.
    boxes: Vec<[f64; 2]>,
}

impl Tree {
    /// `points` has `width` coordinates for each.
    pub fn new(width: usize, points: Vec<f64>, segments: Vec<Segment>) -> Self {
        let mut tree = Self { width, points, segments, branches: Vec::new(), boxes: Vec::new() };
        tree.add_branch(0..tree.segments.len());
        tree
    }

    fn point(&self, k: usize) -> &[f64] {
        &self.points[k * self.width..][..self.width]
    }

    fn add_branch(&mut self, segments: Range<usize>) {
        let mut bounds = vec![[f64::INFINITY, f64::NEG_INFINITY]; self.width];
        for &Segment { ends, thickness } in &self.segments[segments.clone()] {
            let from = self.point(ends[0]);
            let to = self.point(ends[1]);
            for (k, [low, high]) in bounds.iter_mut().enumerate() {
                *low = low.min(from[k].min(to[k]) - thickness);
                *high = high.max(from[k].max(to[k]) + thickness);
            }
        }
        let side = |k: &usize| bounds[*k][1] - bounds[*k][0];
        let longest = (0..self.width).max_by(|a, b| side(a).total_cmp(&side(b))).unwrap_or(0);
        let branch = self.branches.len();
        self.branches.push(Branch { segments: segments.clone(), second: None });
        self.boxes.extend(bounds);
        if segments.len() <= LEAF {
            return;
        }
        let half = segments.len() / 2;
        let along = |segment: &Segment| self.points[segment.ends[0] * self.width + longest];
        self.segments[segments.clone()].select_nth_unstable_by(half, |a, b| along(a).total_cmp(&along(b)));
        self.add_branch(segments.start..segments.start + half);
        self.branches[branch].second = Some(self.branches.len());
        self.add_branch(segments.start + half..segments.end);
    }

    /// In the maximum norm. `None` unless it is below `limit`. The search ends at any distance below `enough`.
    pub fn distance(&self, point: &[f64], limit: f64, enough: f64) -> Option<f64> {
        let mut nearest = limit;
        if self.distance_to_box(0, point) < limit {
            self.search(0, point, enough, &mut nearest);
        }
        (nearest < limit).then_some(nearest)
    }

    fn search(&self, branch: usize, point: &[f64], enough: f64, nearest: &mut f64) {
        let Some(second) = self.branches[branch].second else {
            for segment in &self.segments[self.branches[branch].segments.clone()] {
                *nearest = nearest.min(self.distance_to_segment(segment, point));
            }
            return;
        };
        let mut children = [branch + 1, second].map(|child| (self.distance_to_box(child, point), child));
        if children[1].0 < children[0].0 {
            children.swap(0, 1);
        }
        for (distance, child) in children {
            if distance < *nearest && *nearest >= enough {
                self.search(child, point, enough, nearest);
            }
        }
    }

    fn distance_to_box(&self, branch: usize, point: &[f64]) -> f64 {
        let mut distance: f64 = 0.0;
        for ([low, high], value) in self.boxes[branch * self.width..].iter().zip(point) {
            distance = distance.max((low - value).max(value - high));
        }
        distance
    }

    fn distance_to_segment(&self, segment: &Segment, point: &[f64]) -> f64 {
        let from = self.point(segment.ends[0]);
        let to = self.point(segment.ends[1]);
        let mut share = 0.0;
        if segment.ends[0] != segment.ends[1] {
            let mut along = 0.0;
            let mut square = f64::MIN_POSITIVE;
            for k in 0..self.width {
                along += (point[k] - from[k]) * (to[k] - from[k]);
                square += (to[k] - from[k]) * (to[k] - from[k]);
            }
            share = (along / square).clamp(0.0, 1.0);
        }
        let mut distance = segment.thickness;
        for k in 0..self.width {
            distance = distance.max((point[k] - from[k] - share * (to[k] - from[k])).abs());
        }
        distance - segment.thickness
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_finds_what_a_look_at_every_segment_does() {
        let mut random = fastrand::Rng::with_seed(3);
        let points: Vec<f64> = (0..3 * 300).map(|_| random.f64()).collect();
        let segment = |k: usize| Segment { ends: [k, k + k % 7 / 6], thickness: 0.002 * (k % 3) as f64 };
        let segments: Vec<Segment> = (0..299).map(segment).collect();
        let tree = Tree::new(3, points, segments.clone());
        for _ in 0..200 {
            let point = [random.f64(), random.f64(), random.f64()];
            let each = segments.iter().map(|segment| tree.distance_to_segment(segment, &point));
            let nearest = each.fold(f64::INFINITY, f64::min);
            assert_eq!(tree.distance(&point, 0.06, 0.0), (nearest < 0.06).then_some(nearest));
            assert_eq!(tree.distance(&point, 0.06, 0.06).is_some(), nearest < 0.06);
        }
    }
}
