//! Turns users' names into WGSL identifiers that mean nothing else.

use naga::keywords::wgsl::{BUILTIN_IDENTIFIERS, RESERVED};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone)]
pub struct Names {
    taken: FxHashSet<String>,
    /// The last suffix given to each name.
    suffixes: FxHashMap<String, usize>,
}

impl Names {
    /// Keeps clear of WGSL's own words, and of everything that `prelude` declares at its top level.
    pub fn new(prelude: &str) -> Self {
        let mut taken: FxHashSet<String> =
            RESERVED.iter().chain(BUILTIN_IDENTIFIERS).map(|&s| s.into()).collect();
        taken.extend(["f16", "f64", "i64", "u64"].map(String::from));
        for line in prelude.lines().filter(|line| !line.starts_with([' ', '/'])) {
            let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|w| !w.is_empty());
            if words.any(|word| ["fn", "struct", "alias", "const", "var"].contains(&word)) {
                let qualifiers = ["private", "uniform", "storage", "read_write"];
                taken.extend(words.find(|word| !qualifiers.contains(word)).map(String::from));
            }
        }
        Self { taken, suffixes: FxHashMap::default() }
    }

    pub fn unique(&mut self, wanted: &str) -> String {
        let spelt = wanted.replace('\'', "_dot").replace(|c| !unicode_ident::is_xid_continue(c), "_");
        // WGSL refuses a lone underscore, and two at the start.
        let stem = match spelt.trim_start_matches('_') {
            stem if stem.starts_with(unicode_ident::is_xid_start) => stem.to_owned(),
            stem => format!("x{stem}"),
        };
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{stem}_{suffix}");
        }
        name
    }
}
