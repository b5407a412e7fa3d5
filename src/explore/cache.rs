//! Keeps the values that were used last, up to a total weight.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Mutex, PoisonError};

pub type Key = u64;

pub fn key_of(value: &impl serde::Serialize) -> Key {
    let mut hasher = DefaultHasher::new();
    serde_json::to_vec(value).expect("all keys are strings").hash(&mut hasher);
    hasher.finish()
}

pub struct Cache<T> {
    capacity: usize,
    /// Each with its weight. The one that was used longest ago comes first.
    entries: Mutex<VecDeque<(Key, T, usize)>>,
}

impl<T: Clone> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    pub fn get(&self, key: Key) -> Option<T> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let position = entries.iter().position(|entry| entry.0 == key)?;
        let entry = entries.remove(position)?;
        let value = entry.1.clone();
        entries.push_back(entry);
        Some(value)
    }

    pub fn put(&self, key: Key, value: T, weight: usize) {
        if weight > self.capacity {
            return;
        }
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|entry| entry.0 != key);
        entries.push_back((key, value, weight));
        let mut total: usize = entries.iter().map(|entry| entry.2).sum();
        while total > self.capacity {
            total -= entries.pop_front().map_or(0, |entry| entry.2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_used_longest_ago_goes_first() {
        let cache = Cache::new(10);
        cache.put(1, 'a', 4);
        cache.put(2, 'b', 4);
        cache.get(1);
        cache.put(3, 'c', 4);
        cache.put(4, 'd', 11);
        assert_eq!([1, 2, 3, 4].map(|key| cache.get(key)), [Some('a'), None, Some('c'), None]);
    }
}
