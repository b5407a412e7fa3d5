//! Makes a stored study's Parquet table give the rows that its run began with.

use super::{GivenColumns, Study};
use crate::document::{Origin, Recipe, file_label};
use crate::formats::Parquet;

/// Version 1 of the rules ignored a range index unless it named an input, and only reading the study shows whether it does.
pub fn as_first_read(recipe: Recipe) -> Recipe {
    let Some(file) = recipe.study["ensemble"]["table"].as_str() else { return recipe };
    let label = file_label("ensemble.table", file);
    let Some(Ok(table)) = recipe.files.get(&label).cloned().map(Parquet::new) else { return recipe };
    let Some(without_index) = table.as_first_read(false) else { return recipe };
    let mut migrated = recipe;
    if let Some(with_index) = table.as_first_read(true) {
        migrated.files.insert(label.clone(), with_index);
    }
    if Study::read(&Origin::Recipe(migrated.clone()), &[], GivenColumns::default()).is_err() {
        migrated.files.insert(label, without_index);
    }
    migrated
}

#[cfg(test)]
mod tests {
    use super::*;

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
