//! A folder whose files an earlier version read by other rules is finished by those rules.

use std::path::{Path, PathBuf};

use lagrangia::{Options, Solution, Study};
use serde_json::Value;

use crate::harness::{Outcome, among, assert_close};
use crate::recordings::copy_folder;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, the_same_command_finishes_it, a_program_finishes_it, another_table_is_refused);
}

/// Each folder in `tests/folders/first-reading`, whether today's rules read its study, and the `x` that the build
/// which began it gives.
const STORED: [(&str, bool, [f64; 4]); 10] = [
    ("durations", true, [1000.0, 2000.0, 3000.0, 4000.0]),
    ("capital-index", true, [1.0, 2.0, 3.0, 4.0]),
    ("other-index", false, [1.0, 2.0, 3.0, 4.0]),
    ("periods", false, [18262.0, 18263.0, 18264.0, 18265.0]),
    ("short-row", false, [2.0, 3.0, 4.0, 5.0]),
    ("counter", true, [6.0, 7.0, 8.0, 9.0]),
    ("letter-case", true, [100.0, 101.0, 102.0, 103.0]),
    ("split-stamp", true, [6.0, 7.0, 8.0, 9.0]),
    ("marked-row", false, [4.0, 5.0, 6.0, 7.0]),
    ("two-tables", false, [1.0, 2.0, 3.0, 4.0]),
];
const FINISH: &str = "run study.toml --device cpu -o parts/ -o out.csv";

/// A copy of the folder, beside its study and the one file that the study names.
fn scene(name: &str) -> (Outcome, PathBuf) {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/folders/first-reading").join(name);
    let manifest: Value =
        serde_json::from_slice(&std::fs::read(stored.join("_manifest.json")).unwrap()).unwrap();
    let (label, copy) = manifest["files"].as_object().unwrap().iter().next().unwrap();
    let file = label.split_once(" = ").unwrap().1;
    let study = std::fs::read(stored.with_extension("toml")).unwrap();
    let contents = std::fs::read(stored.join(copy.as_str().unwrap())).unwrap();
    let scene = among(&[("study.toml", study), (file, contents)], &["--version"]);
    let parts = scene.folder.path().join("parts");
    copy_folder(&stored, &parts);
    (scene, parts)
}

fn the_same_command_finishes_it() {
    for (name, _, ends) in STORED {
        let finished = scene(name).0.then(FINISH).ok();
        assert_close(&finished.column("x"), &ends, 1e-9);
        assert!(
            finished.stderr.contains("keeps an earlier version's reading"),
            "{name}: {}",
            finished.stderr
        );
    }
}

fn a_program_finishes_it() {
    let options = Options::default().device("cpu").require_whole(true);
    for (name, is_read_today, ends) in STORED {
        let (scene, parts) = scene(name);
        let own = Study::open(scene.folder.path().join("study.toml"));
        assert_eq!(own.is_ok(), is_read_today, "{name}");
        let study = own.unwrap_or_else(|_| Study::from_folder(&parts).unwrap());
        // As on a cluster.
        study.start_folder([&parts], &[options.survey().unwrap()], &options).unwrap();
        Study::from_bytes(&study.to_bytes()).unwrap().run_to([&parts], &options).unwrap();
        assert_close(Solution::open(&parts, &options).unwrap().ends().numbers("x").unwrap(), &ends, 1e-9);
    }
}

fn another_table_is_refused() {
    let (scene, _) = scene("short-row");
    std::fs::write(scene.folder.path().join("log.csv"), "t,F,G\n0,1,5\n1,2,5\n2,1,5\n").unwrap();
    let refused = scene.then(FINISH);
    assert!(refused.status == 2 && refused.stderr.contains("log.csv have changed"), "{}", refused.stderr);

    std::fs::create_dir(scene.folder.path().join("dask.parquet")).unwrap();
    let refused = scene.then("run study.toml --set ensemble.table=dask.parquet");
    assert!(refused.status == 2 && refused.stderr.contains("is a folder: name one"), "{}", refused.stderr);
}
