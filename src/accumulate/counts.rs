//! How many trajectories are of each class, and how many steps they took.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub count: [u64; Self::CLASSES],
    /// The least index in each class.
    pub first: [Option<u64>; Self::CLASSES],
    /// 10¹² trajectories of 2³⁰ steps would overflow 64 bits.
    pub steps: u128,
    pub rejected: u128,
}

impl Counts {
    pub const CLASSES: usize = 16;

    /// Adds `count` trajectories, of which `first` has the least index.
    pub fn add(&mut self, class: usize, count: u64, first: u64) {
        self.count[class] += count;
        self.first[class] = Some(self.first[class].map_or(first, |known| known.min(first)));
    }

    pub fn merge(&mut self, other: &Self) {
        for (class, first) in other.first.iter().enumerate() {
            if let Some(first) = *first {
                self.add(class, other.count[class], first);
            }
        }
        self.steps += other.steps;
        self.rejected += other.rejected;
    }
}
