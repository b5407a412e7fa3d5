//! Makes a stored study's Parquet table give the rows that its run began with.

use super::stages;
use crate::document::{Document, Origin, Recipe, file_label};
use crate::expr::with_large_stack;
use crate::formats::Parquet;

/// Version 1 of the rules ignored a range index unless it had the exact name of an input.
pub fn as_first_read(mut recipe: Recipe) -> Recipe {
    let Some(file) = recipe.study["ensemble"]["table"].as_str() else { return recipe };
    let label = file_label("ensemble.table", file);
    let Some(Ok(table)) = recipe.files.get(&label).cloned().map(Parquet::new) else { return recipe };
    let is_input = |name: &str| {
        let origin = Origin::Recipe(recipe.clone());
        // A study that cannot be read is refused later, with its cause.
        with_large_stack(|| stages::is_input(&Document::open(&origin, &[])?, name)).unwrap_or(false)
    };
    if let Some(rewritten) = table.as_first_read(is_input) {
        recipe.files.insert(label, rewritten);
    }
    recipe
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::{GivenColumns, Study};

    /// The last two rows of a frame with the index `k` = 10, 20, 30, 40, and with durations in milliseconds as `x`.
    const SLICED: &[u8] = include_bytes!("../formats/parquet/samples/sliced.parquet");

    #[test]
    fn a_stored_table_keeps_its_first_reading() {
        let ticks = vec![1500.0, 2500.0];
        for (parameter, columns) in [("k", vec![ticks.clone(), vec![10.0, 20.0]]), ("c", vec![ticks])] {
            let study = serde_json::json!({
                "system": { "rates": { "x": parameter } },
                "parameters": { parameter: 1 },
                "ensemble": { "table": "t.parquet" },
                "solver": { "until": 1 },
            });
            let files = [(file_label("ensemble.table", "t.parquet"), SLICED.into())].into();
            let recipe = Recipe { name: "s".to_owned(), study, files };
            let read = |recipe| Study::read(&Origin::Recipe(recipe), &[], GivenColumns::default());
            assert!(read(recipe.clone()).is_err());
            assert_eq!(*read(recipe.migrated_from_reading(1)).unwrap().problem.ensemble.table, columns);
        }
    }
}
