//! Folders that another version wrote open whole, can be finished, and never lose a sound part.

use std::collections::BTreeMap;
use std::f64::consts::FRAC_PI_4;
use std::path::{Path, PathBuf};

use parquet::record::Field;
use serde_json::{Value, json};

use super::parquet_table::ParquetTable;
use crate::harness::{Outcome, among, assert_close};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, stored_folders_open_whole_and_can_be_finished, other_rows_need_other_numerics);
    enrol!(suite, plain, the_manifest_lists_the_columns_of_every_table, new_parts_keep_the_folders_order);
    enrol!(
        suite,
        plain,
        a_column_that_the_folder_lacks_is_left_out,
        a_table_that_the_folder_lacks_is_left_out
    );
    enrol!(suite, plain, an_unknown_column_of_numbers_is_left_empty, what_cannot_be_left_empty_is_refused);
    enrol!(suite, plain, a_folder_with_a_windows_1252_table_opens_and_can_be_finished);
    enrol!(suite, plain, other_numerics_never_mix_in_silence, a_part_that_is_not_understood_is_left_alone);
}

/// In `tests/folders`, whose README says what wrote each. None is ever to be made again.
const STORED: [&str; 8] = [
    "format-1",
    "format-1-released",
    "format-1-last",
    "format-2",
    "format-3",
    "format-3-numerics-4",
    "format-3-numerics-5",
    "format-3-numerics-6",
];

/// The study of them all: an oscillator from x = 1, stopped at its second passage through 0 or at t = 3.
const STUDY: &str = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"
    [parameters]\nk = 1\n[initial]\nx = 1\n[ensemble]\ntable = 'stiffness.csv'\n[solver]\nuntil = 3
    [events.zero]\ncrossing = 'x'\nrecord = 2\nstop = 2\n[chaos]\nlyapunov = 1\n[output]\nsave_every = 1
    [[plot]]\nkind = 'band'\ny = 'x'\n";
const FINISH: &str = "run study.toml --device cpu -o parts/ -o out.csv -o out.json";
const REPORT: &str = "report parts -o out.csv -o out.json";
const FIRST: &str = "part-00000000.parquet";
const SECOND: &str = "part-00000001.parquet";

/// Every file under a folder, with its bytes.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            files.insert(path.clone(), std::fs::read(path).unwrap());
        }
    }
    files
}

/// A scratch folder with the study, and a copy of a stored run folder as `parts`.
struct Scene(Outcome);

impl Scene {
    fn empty() -> Self {
        Self(among(&[("study.toml", STUDY), ("stiffness.csv", "k\n1\n4\n")], &["--version"]))
    }

    fn whole(stored: &str) -> Self {
        let scene = Self::empty();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/folders").join(stored);
        for (path, bytes) in contents(&source) {
            let copy = scene.path(path.strip_prefix(&source).unwrap());
            std::fs::create_dir_all(copy.parent().unwrap()).unwrap();
            std::fs::write(copy, bytes).unwrap();
        }
        scene
    }

    /// Without its second part, or the check of the shard that made that part.
    fn half(stored: &str) -> Self {
        let scene = Self::whole(stored);
        for path in contents(&scene.path("")).keys() {
            let name = path.file_name().unwrap().to_string_lossy();
            if name.starts_with("part-00000001.") || name.starts_with("1-of-2") {
                std::fs::remove_file(path).unwrap();
            }
        }
        scene
    }

    /// A folder that this version has begun, with its first part and that part's check.
    fn begun() -> Self {
        let scene = Self::empty();
        scene.0.then("run study.toml --device cpu -o parts/ --shard 0/2").ok();
        scene
    }

    fn path(&self, within: impl AsRef<Path>) -> PathBuf {
        self.0.folder.path().join("parts").join(within)
    }

    /// A part's file in a table's folder, with the extension that the folder's format gives it.
    fn part(&self, table: impl AsRef<Path>, name: &str) -> PathBuf {
        let path = self.path(table).join(name);
        if path.exists() { path } else { path.with_extension("pqt") }
    }

    fn manifest(&self) -> Value {
        serde_json::from_str(&self.0.read("parts/_manifest.json")).unwrap()
    }

    fn edit_manifest(&self, change: impl FnOnce(&mut Value)) {
        let mut manifest = self.manifest();
        change(&mut manifest);
        std::fs::write(self.path("_manifest.json"), manifest.to_string()).unwrap();
    }

    fn edit_file(&self, path: &Path, change: impl FnOnce(&mut ParquetTable)) {
        let mut table = ParquetTable::read(path);
        change(&mut table);
        table.write(path);
    }

    /// Gives one table other columns: in the run's parts, in the samples' and, if it lists them, in the manifest.
    fn edit_table(&self, key: &str, change: impl Fn(&mut ParquetTable)) {
        let folder = if key == "ends" { String::new() } else { format!("_{key}") };
        for root in ["", "_plots/bands"] {
            self.edit_file(&self.part(Path::new(root).join(&folder), FIRST), &change);
        }
        if self.manifest()["format"] != 1 {
            let columns = listed_columns(&self.part(&folder, FIRST));
            self.edit_manifest(|manifest| manifest["tables"][key] = columns);
        }
    }

    /// Runs a command, and asserts that the manifest and every part that was there still have their bytes.
    #[track_caller]
    fn preserving(&self, line: &str) -> Outcome {
        let mut before = contents(&self.path(""));
        before.retain(|path, _| {
            path.ends_with("_manifest.json")
                || path.file_name().unwrap().to_string_lossy().starts_with("part-")
        });
        assert!(before.contains_key(&self.path(FIRST)));
        let outcome = self.0.then(line);
        let after = contents(&self.path(""));
        for (path, bytes) in &before {
            assert!(after.get(path) == Some(bytes), "{} has changed: {}", path.display(), outcome.stderr);
        }
        assert!(!self.path("_damaged").exists());
        outcome
    }
}

fn listed_columns(path: &Path) -> Value {
    let table = ParquetTable::read(path);
    table.columns.iter().map(|column| json!({ "name": column.name, "type": column.kind })).collect()
}

/// The exact solution, for k = 1 and 4.
#[track_caller]
fn assert_whole(outcome: &Outcome) {
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    assert_eq!(outcome.summary()["check"]["agrees"], true, "{}", outcome.stderr);
    assert_eq!(outcome.statuses(), ["finished", "stopped"]);
    assert_close(&outcome.column("x"), &[3f64.cos(), 0.0], 1e-4);
    assert_close(&outcome.numbers("out.paths.csv", "t"), &[0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0], 0.0);
}

#[track_caller]
fn assert_says(outcome: &Outcome, status: i32, words: &str) {
    assert!(outcome.status == status && outcome.stderr.contains(words), "{}", outcome.stderr);
}

fn stored_folders_open_whole_and_can_be_finished() {
    for stored in STORED {
        let report = Scene::whole(stored).preserving(&format!("{REPORT} -o out.svg"));
        assert!(!report.stderr.contains("warning"), "{stored}: {}", report.stderr);
        assert!(report.read("out.svg").contains("2 of 2 trajectories"));

        let half = Scene::half(stored);
        assert_says(&half.preserving(REPORT), 0, "1 of 2 parts are missing");
        let finished = half.preserving(FINISH);
        assert_eq!(finished.summary()["resumed"], true);
        for outcome in [report, finished] {
            assert_whole(&outcome);
            let hits = [2.0 * FRAC_PI_4, FRAC_PI_4, 3.0 * FRAC_PI_4];
            assert_close(&outcome.numbers("out.zero.csv", "t"), &hits, 1e-4);
        }
        assert_whole(&half.preserving(REPORT));
    }
}

/// If this fails, a change has altered results: raise `NUMERICS`, and store a folder of the new version.
fn other_rows_need_other_numerics() {
    let fresh = Scene::empty();
    let rows = fresh.0.then(FINISH).ok().table("out.csv");
    let scenes = STORED.map(Scene::whole);
    let numerics = |scene: &Scene| scene.manifest()["numerics"].as_u64().unwrap_or(1);
    let alike: Vec<&Scene> = scenes.iter().filter(|scene| numerics(scene) == numerics(&fresh)).collect();
    assert!(!alike.is_empty(), "no stored folder has this version's numerics");
    for scene in alike {
        let stored = scene.0.then(REPORT).ok().table("out.csv");
        for column in ["t", "steps", "x", "x_dot", "zero_time"] {
            assert_eq!(rows[column], stored[column], "{column}");
        }
    }
}

fn the_manifest_lists_the_columns_of_every_table() {
    let scene = Scene::begun();
    let expected = json!({
        "ends": listed_columns(&scene.path(FIRST)),
        "hits/zero": listed_columns(&scene.part("_hits/zero", FIRST)),
        "paths": listed_columns(&scene.part("_paths", FIRST)),
    });
    assert_eq!(scene.manifest()["tables"], expected);
    scene.edit_manifest(|manifest| manifest["format"] = json!(manifest["format"].as_u64().unwrap() + 1));
    assert_says(&scene.preserving(FINISH), 2, "upgrade to open it");
}

/// One whose manifest lists the columns, and one whose parts alone show them.
fn of_both_formats() -> [Scene; 2] {
    [Scene::begun(), Scene::half("format-1-released")]
}

fn new_parts_keep_the_folders_order() {
    for scene in of_both_formats() {
        for key in ["ends", "paths", "hits/zero"] {
            scene.edit_table(key, |table| table.columns.reverse());
        }
        assert_whole(&scene.preserving(FINISH));
        assert_whole(&scene.preserving(REPORT));
        for folder in ["", "_paths", "_hits/zero"] {
            assert_eq!(
                listed_columns(&scene.part(folder, SECOND)),
                listed_columns(&scene.part(folder, FIRST))
            );
        }
    }
}

fn a_column_that_the_folder_lacks_is_left_out() {
    for scene in of_both_formats() {
        let lacking = ["zero_count", "x_dot"];
        scene.edit_table("ends", |table| table.columns.retain(|column| !lacking.contains(&&*column.name)));
        scene.edit_table("paths", |table| table.columns.retain(|column| column.name != "x_dot"));
        for line in [FINISH, REPORT] {
            let outcome = scene.preserving(line);
            assert_whole(&outcome);
            assert_says(
                &outcome,
                0,
                "left out: column `x_dot`, column `zero_count`, column `x_dot` of paths",
            );
            for name in lacking {
                assert!(!outcome.table("out.csv").contains_key(name));
                assert!(outcome.summary()["statistics"].get(name).is_none());
            }
            assert!(!outcome.table("out.paths.csv").contains_key("x_dot"));
            assert_eq!(outcome.summary()["events"], json!({}));
        }
        assert_eq!(listed_columns(&scene.path(SECOND)), listed_columns(&scene.path(FIRST)));

        let histogram = "report parts --set plot=[{kind='histogram',x='zero_count'}]";
        assert_says(
            &scene.preserving(&format!("{histogram} -o out.svg")),
            2,
            "needs the column `zero_count`",
        );
        assert_says(&scene.preserving(histogram), 0, "a plot is left out");
        let solution = lagrangia::Solution::open(scene.path(""), &Default::default()).unwrap();
        assert!(solution.ends().column("zero_count").is_err());
        assert_close(solution.ends().numbers("zero_time").unwrap(), &[2.0 * FRAC_PI_4, FRAC_PI_4], 1e-4);
    }
}

fn a_table_that_the_folder_lacks_is_left_out() {
    let scene = Scene::begun();
    for hits in ["_hits", "_plots/bands/_hits"] {
        std::fs::remove_dir_all(scene.path(hits)).unwrap();
    }
    scene.edit_manifest(|manifest| drop(manifest["tables"].as_object_mut().unwrap().remove("hits/zero")));
    let finished = scene.preserving(FINISH);
    assert_whole(&finished);
    assert_says(&finished, 0, "left out: table hits/zero");
    assert!(!scene.path("_hits").exists() && !finished.files().contains(&"out.zero.csv".to_owned()));
}

fn an_unknown_column_of_numbers_is_left_empty() {
    for scene in of_both_formats() {
        scene.edit_table("ends", |table| table.add("novelty", "number", Field::Double(2.5)));
        for line in [FINISH, REPORT] {
            let outcome = scene.preserving(line);
            assert_whole(&outcome);
            assert_says(&outcome, 0, "this version does not make: column `novelty`");
        }
        let mut added = ParquetTable::read(&scene.path(SECOND));
        assert_eq!(added.names(), ParquetTable::read(&scene.path(FIRST)).names());
        assert_eq!(added.column("novelty").cells, [Field::Null]);
    }
}

fn what_cannot_be_left_empty_is_refused() {
    let with_a_count = Scene::begun();
    with_a_count.edit_table("ends", |table| table.add("contacts", "integer", Field::Long(3)));
    let with_a_table = Scene::begun();
    with_a_table
        .edit_manifest(|manifest| manifest["tables"]["hits/wall"] = manifest["tables"]["hits/zero"].clone());
    let with_an_input = Scene::begun();
    with_an_input.edit_table("ends", |table| {
        table.add("mass", "number", Field::Double(2.0));
        table.columns.rotate_right(1);
    });
    for (scene, what) in [
        (with_a_count, "column `contacts`"),
        (with_a_table, "table hits/wall"),
        (with_an_input, "column `mass`"),
    ] {
        assert_says(&scene.preserving(FINISH), 2, &format!("this version does not make its {what}"));
        assert!(!scene.path(SECOND).exists());
        let report = scene.preserving(REPORT);
        assert_says(&report, 0, what);
        assert_close(&report.column("x"), &[3f64.cos()], 1e-4);
    }
}

fn other_numerics_never_mix_in_silence() {
    let scene = Scene::begun();
    scene.edit_manifest(|manifest| manifest["numerics"] = json!(1000));
    scene.edit_file(&scene.path(FIRST), |table| {
        table.about["numerics"] = json!(1000);
        let x = &mut table.column("x").cells[0];
        let Field::Double(value) = *x else { panic!("x is {x}") };
        *x = Field::Double(value + 1e-6);
    });
    let stored = ParquetTable::read(&scene.path(FIRST)).column("x").cells[0].clone();
    assert!(!scene.preserving(REPORT).stderr.contains("numerics"));

    let finished = scene.preserving(FINISH);
    assert_says(&finished, 0, "was started with version 1000 of the numerics");
    for line in [FINISH, REPORT] {
        let outcome = scene.preserving(line);
        assert_says(&outcome, 0, "mix parts from different versions of the numerics");
        assert_says(&outcome, 0, "1 from version 1000");
        assert_eq!(Field::Double(outcome.column("x")[0]), stored);
        // This version's check neither vouches for the other's part, nor takes its last bits for a fault.
        assert_says(&outcome, 0, "1 parts are unchecked");
        assert!(outcome.summary()["check"]["agrees"].is_null());
    }
}

fn a_part_that_is_not_understood_is_left_alone() {
    let with_a_word = Scene::begun();
    with_a_word.edit_file(&with_a_word.path(FIRST), |table| {
        table.column("status").cells[0] = Field::Str("chattered".to_owned());
    });
    let with_a_column = Scene::begun();
    with_a_column.edit_file(&with_a_column.path(FIRST), |table| table.add("novelty", "number", Field::Null));
    for (scene, why) in
        [(with_a_word, "unknown word \"chattered\""), (with_a_column, "not those of the folder")]
    {
        let refused = scene.preserving(FINISH);
        assert_says(&refused, 1, why);
        assert_says(&refused, 1, "left as it is");
        scene.preserving("run study.toml --device cpu -o parts/ --shard 1/2").ok();
        let report = scene.preserving(REPORT);
        assert_says(&report, 0, why);
        assert_eq!(report.summary()["missing"], json!([[0, 0]]));
        std::fs::remove_file(scene.path(FIRST)).unwrap();
        assert_whole(&scene.0.then(FINISH));
    }
}

fn a_folder_with_a_windows_1252_table_opens_and_can_be_finished() {
    let scene = Scene::whole("format-1-windows-1252");
    assert_close(&scene.0.then(REPORT).ok().column("größe"), &[2.0], 0.0);

    let write = |name: &str, text: &str| std::fs::write(scene.0.folder.path().join(name), text).unwrap();
    let study =
        "[system]\nrates = { x = 'größe' }\n[parameters]\n'größe' = 1\n[ensemble]\ntable = 'sizes.csv'
        [solver]\nuntil = 1";
    write("study.toml", study);
    write("sizes.csv", "größe\n2\n4\n");
    assert!(scene.0.then(FINISH).stderr.contains("sizes.csv have changed"));
    // As Notepad saves it anew.
    write("sizes.csv", "\u{feff}größe\r\n2\r\n3\r\n");
    let first_part = std::fs::read(scene.path(FIRST)).unwrap();
    assert_close(&scene.0.then(FINISH).ok().column("x"), &[2.0, 3.0], 1e-6);
    assert_eq!(std::fs::read(scene.path(FIRST)).unwrap(), first_part);
}
