//! An output replaces only what it should, and leaves nothing that could be taken for its own.

use std::fs::File;

use super::versions::contents;
use crate::harness::{Outcome, among, assert_close, product};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        a_rerun_removes_the_earlier_side_tables,
        a_file_that_is_not_a_side_table_stays,
        no_output_lands_in_a_run_folder,
        a_folder_is_reported_from_inside
    );
    #[cfg(unix)]
    enrol!(suite, plain, a_replaced_file_keeps_its_mode);
}

const STUDY: &str = "system.rates.x = 'k'\nparameters.k = { values = [1, 2] }\nsolver.until = 1
    output.save_every = 0.5\nevents.half = { crossing = 'x - 0.5', record = 1 }
    [[plot]]\nkind = 'histogram'\nx = 'x'";
const FULL: &str = "run study.toml --device cpu";
const BARE: &str = "run study.toml --device cpu --unset output --unset events";

fn scene() -> Outcome {
    among(&[("study.toml", STUDY)], &["--version"])
}

fn a_rerun_removes_the_earlier_side_tables() {
    for (outputs, left) in [
        ("-o out.csv", &["out.about.json", "out.csv"][..]),
        ("-o out.csv -o out.json", &["out.csv", "out.json"]),
        ("-o out.parquet", &["out.parquet"]),
        ("-o v1.2.NPZ", &["v1.2.NPZ"]),
    ] {
        for first in [FULL, "replay study.toml --device cpu --index 1 --unset output"] {
            let scene = scene().then(&format!("{first} {outputs}")).ok();
            let all = scene.files();
            assert_eq!(all.len(), left.len() + 2);
            assert_eq!(scene.then(&format!("{BARE} {outputs} --set solver.until=nonsense")).status, 2);
            assert_eq!(scene.files(), all);
            let rerun = scene.then(&format!("{BARE} {outputs}")).ok();
            assert_eq!(rerun.files(), left);
            assert!(!rerun.stderr.contains("warning"), "{}", rerun.stderr);
        }
    }
    let renamed = scene().then(&format!("{FULL} -o out.npz -o out.parquet")).ok();
    let rerun = renamed.then(&format!("{FULL} -o out.npz --unset events")).ok();
    assert_eq!(
        rerun.files(),
        ["out.half.parquet", "out.npz", "out.parquet", "out.paths.npz", "out.paths.parquet"]
    );
}

fn a_file_that_is_not_a_side_table_stays() {
    let assert_stays = |scene: &Outcome, extension: &str| {
        let name = format!("out.paths.{extension}");
        let before = std::fs::read(scene.folder.path().join(&name)).unwrap();
        let rerun = scene.then(&format!("{BARE} -o out.{extension}")).ok();
        assert!(rerun.stderr.contains(&format!("{name} is not from this run")), "{}", rerun.stderr);
        assert_eq!(std::fs::read(scene.folder.path().join(&name)).unwrap(), before);
    };
    for extension in ["csv", "parquet", "npz"] {
        let notes = scene();
        std::fs::write(notes.folder.path().join(format!("out.paths.{extension}")), "index,t\n0,1\n").unwrap();
        assert_stays(&notes, extension);
        assert_stays(&notes, extension);

        let another_run = scene().then(&format!("{BARE} -o out.paths.{extension}")).ok();
        another_run.then(&format!("{BARE} -o out.{extension}")).ok();
        assert_stays(&another_run, extension);
    }

    let foreign = among(&[("study.toml", STUDY), ("out.csv", "a/b_count,_count\n1,2\n")], &["--version"]);
    assert_eq!(foreign.then(&format!("{BARE} -o out.csv")).ok().files(), ["out.about.json", "out.csv"]);

    let edited = scene().then(&format!("{FULL} -o out.csv")).ok();
    let path = |name: &str| edited.folder.path().join(name);
    std::fs::copy(path("out.half.csv"), path("out.backup.csv")).unwrap();
    std::fs::write(path("out.paths.csv"), edited.read("out.paths.csv") + "1,2,3,4\n").unwrap();
    assert_stays(&edited, "csv");
    assert_stays(&edited, "csv");
    assert_eq!(edited.files(), ["out.about.json", "out.backup.csv", "out.csv", "out.paths.csv"]);

    for extension in ["csv", "parquet", "npz"] {
        // As `cp -p` restores another run's table: the same columns, and an old time.
        let restored = scene().then(&format!("{FULL} -o out.{extension}")).ok();
        let path = restored.folder.path().join(format!("out.paths.{extension}"));
        let written = path.metadata().unwrap().modified().unwrap();
        restored.then(&format!("{FULL} -o other.{extension} --set initial.x=1 --unset events")).ok();
        std::fs::rename(path.with_file_name(format!("other.paths.{extension}")), &path).unwrap();
        File::options().write(true).open(&path).unwrap().set_modified(written).unwrap();
        assert_stays(&restored, extension);

        let protected = scene().then(&format!("{FULL} -o out.{extension}")).ok();
        let path = protected.folder.path().join(format!("out.paths.{extension}"));
        let mut permissions = path.metadata().unwrap().permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(&path, permissions).unwrap();
        assert_stays(&protected, extension);
    }

    let input = scene().then(&format!("{FULL} -o out.csv")).ok();
    let driven = "system.rates.y = 'push'\nsolver = { start = 1, until = 2 }
        signals.push = { file = 'out.half.csv', time = 'k', column = 'x' }";
    std::fs::write(input.folder.path().join("driven.toml"), driven).unwrap();
    let rerun = input.then("run driven.toml --device cpu -o out.csv").ok();
    assert_eq!(rerun.files(), ["driven.toml", "out.about.json", "out.csv", "out.half.csv"]);
}

#[cfg(unix)]
fn a_replaced_file_keeps_its_mode() {
    use std::os::unix::fs::PermissionsExt;
    let line = format!("{FULL} -o out.csv -o out.npz -o out.svg");
    let scene = scene().then(&line).ok();
    let modes = [("out.csv", 0o600), ("out.paths.csv", 0o640), ("out.npz", 0o666), ("out.svg", 0o604)];
    for (name, mode) in modes {
        std::fs::set_permissions(scene.folder.path().join(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    scene.then(&line).ok();
    for (name, mode) in modes {
        assert_eq!(scene.folder.path().join(name).metadata().unwrap().permissions().mode() & 0o777, mode);
    }
}

fn no_output_lands_in_a_run_folder() {
    let scene = scene().then(&format!("{FULL} -o parts/")).ok();
    let path = |name: &str| scene.folder.path().join(name);
    std::fs::create_dir(path("empty")).unwrap();
    let mut outputs = vec![
        "parts/_manifest.json",
        "empty/../parts/_manifest.json",
        "parts/part-00000000.parquet",
        "parts/all.csv",
        "parts/_report.parquet",
        "parts/_checks/_report.json",
        "parts/_paths/mine.parquet",
    ];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("parts/_manifest.json", path("link.json")).unwrap();
        std::os::unix::fs::symlink("parts", path("alias")).unwrap();
        outputs.extend(["link.json", "alias/_manifest.json"]);
    }
    let mut lines = vec![
        format!("{FULL} -o parts/inner/"),
        format!("{FULL} -o parts/_hits/"),
        format!("{FULL} -o empty/ -o empty/_manifest.json"),
        "bench study.toml --device cpu -o parts/_manifest.json".to_owned(),
    ];
    for output in outputs {
        for command in
            [FULL, &format!("{FULL} -o parts/"), "report parts", "replay study.toml --device cpu --index 0"]
        {
            lines.push(format!("{command} -o {output}"));
        }
    }
    std::fs::remove_dir_all(path("parts/_work")).unwrap();
    let before = contents(&path("parts"));
    for line in lines {
        let refused = scene.then(&line);
        assert!(
            refused.status == 2 && refused.stderr.contains("put it outside"),
            "{line}: {}",
            refused.stderr
        );
    }
    let solution = lagrangia::Solution::open(path("parts"), &Default::default()).unwrap();
    assert!(solution.save(path("parts/_manifest.json")).is_err());
    assert!(contents(&path("parts")) == before && contents(&path("empty")).is_empty());

    // Another program's manifest makes no run folder.
    std::fs::write(path("empty/_manifest.json"), "{}").unwrap();
    scene.then(&format!("{FULL} -o empty/out.csv -o empty/parts/")).ok();
}

fn a_folder_is_reported_from_inside() {
    let scene = scene().then(&format!("{FULL} -o parts/ --shard 0/2")).ok();
    scene.then(&format!("{FULL} -o parts/ --shard 1/2")).ok();
    for (inside, line) in
        [("parts", "report ."), ("parts/_paths", "report .."), ("parts", "report ./ -o ../out.csv")]
    {
        let mut report = product();
        let report =
            report.args(line.split(' ')).current_dir(scene.folder.path().join(inside)).output().unwrap();
        assert!(report.status.success(), "{}", String::from_utf8_lossy(&report.stderr));
    }
    assert!(scene.read("parts/_report.json").contains("statistics"));
    assert!(scene.folder.path().join("parts/_report.png").is_file());
    assert_close(&scene.column("x"), &[1.0, 2.0], 1e-6);
}
