//! Run folders and outputs on file systems that lack what a local disk has. A preloaded library simulates those.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use crate::harness::{DOUBLE_PENDULUM, Outcome, among, assert_close, product};
use crate::kills::{count, plain_run, send, start_with, wait_for};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        a_job_that_no_lock_keeps_out_spoils_nothing,
        only_abandoned_drafts_are_removed,
        racing_jobs_start_one_folder_without_links,
        names_are_synced_and_side_tables_first,
        a_huge_folder_is_not_searched_part_by_part,
        a_second_ctrl_c_ends_a_run_whose_disk_hangs
    );
}

const GRID: &str = "system.rates.x = 'k'\nparameters.k = { from = 0, to = 1, points = 6 }\nsolver.until = 1
    output.save_every = 0.5";

fn shim() -> &'static Path {
    static LIBRARY: OnceLock<PathBuf> = OnceLock::new();
    LIBRARY.get_or_init(|| {
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("libshim.so");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/file_systems/shim.rs");
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition", "2024", "--crate-type", "cdylib", "-o"]).arg(&library).arg(source);
        assert!(rustc.status().unwrap().success());
        library
    })
}

/// The product on a file system with these of the shim's quirks.
fn on(quirks: &str) -> Command {
    let mut command = product();
    command.env("LD_PRELOAD", shim()).env("SHIM", quirks);
    command
}

fn scene(study: &str) -> Outcome {
    among(&[("study.toml", study)], &["--version"])
}

fn drafts(scene: &Outcome, folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(scene.folder.path().join(folder)).into_iter().flatten().flatten();
    let drafts = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with('.'));
    drafts.map(|entry| entry.path()).collect()
}

#[track_caller]
fn assert_ends_with(child: Child, status: i32) {
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(status), "{}", String::from_utf8_lossy(&output.stderr));
}

fn long_study() -> String {
    format!("{DOUBLE_PENDULUM}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 20_000\nprecision = 'f32'")
}

fn a_job_that_no_lock_keeps_out_spoils_nothing() {
    let plain = plain_run(&long_study(), "cpu");
    let expected = plain.take_results();
    for quirk in ["local-locks", "no-locks"] {
        let line =
            format!("run study.toml -o {quirk}/ -o out.csv -o out.json --device cpu --checkpoint 0.01");
        let first = start_with(on(quirk), &plain, &line);
        wait_for(|| count(&plain, &format!("{quirk}/_work/0-of-1")) > 0);
        send(&first, libc::SIGSTOP);
        let second = plain.then_with(on(quirk), &line);
        let results = (second.status == 0).then(|| second.take_results());
        send(&first, libc::SIGCONT);
        assert_ends_with(first, 0);
        assert!(results.as_ref() == Some(&expected), "{}", second.stderr);
        assert!(plain.take_results() == expected);
    }
}

fn only_abandoned_drafts_are_removed() {
    let scene = scene(&long_study());
    let line = "run study.toml -o parts/ -o out.json --device cpu --checkpoint 0.01";
    let mut killed = start_with(on("nfs-locks"), &scene, line);
    wait_for(|| count(&scene, "parts/_work/0-of-1") > 0);
    killed.kill().unwrap();
    killed.wait().unwrap();

    let mut expected = Vec::new();
    for folder in [".", "parts/_work/0-of-1"] {
        // The same draft, as the killed process's namesakes on two other nodes would call it.
        let draft = drafts(&scene, folder).remove(0);
        let name = draft.file_name().unwrap().to_str().unwrap();
        let node = name.split('@').nth(1).unwrap();
        let [recent, old] =
            ["00000001", "00000002"].map(|other| draft.with_file_name(name.replace(node, other)));
        std::fs::write(&recent, "").unwrap();
        let last_month = SystemTime::now() - Duration::from_secs(30 * 24 * 3600);
        std::fs::File::create(old).unwrap().set_modified(last_month).unwrap();
        expected.push(vec![recent]);
    }
    scene.then_with(on("nfs-locks"), line).ok();
    assert_eq!(expected, [drafts(&scene, "."), drafts(&scene, "parts/_work/0-of-1")]);
}

fn racing_jobs_start_one_folder_without_links() {
    const QUIRKS: &str = "no-links,no-locks,no-folder-sync";
    let scene = scene(GRID);
    for round in 0..3 {
        let line = |shard: u32| format!("run study.toml -o {round}/ --device cpu --shard {shard}/3");
        for job in [0, 1, 2].map(|shard| start_with(on(QUIRKS), &scene, &line(shard))) {
            assert_ends_with(job, 0);
        }
        let report = scene.then(&format!("report {round} -o out.csv")).ok();
        assert_close(&report.column("x"), &[0.0, 0.2, 0.4, 0.6, 0.8, 1.0], 1e-6);
    }
    assert!(scene.read("shim.log").contains("refused a link"));
}

fn names_are_synced_and_side_tables_first() {
    let run =
        scene(GRID).then_with(on("log-syncs"), "run study.toml -o deep/parts/ -o out.csv --device cpu").ok();
    let log = run.read("shim.log");
    let synced = |name: &str| {
        let position = log.lines().position(|line| Path::new(line).ends_with(name));
        position.unwrap_or_else(|| panic!("no folder was synced with {name} in it"))
    };
    for part in 0..6 {
        let ends = synced(&format!("parts/part-{part:08}.parquet"));
        for earlier in ["deep", "parts", "_manifest.json", "_paths", &format!("_paths/part-{part:08}.pqt")] {
            assert!(synced(earlier) < ends, "{earlier}");
        }
        assert!(ends < synced("out.csv"));
    }
}

fn a_huge_folder_is_not_searched_part_by_part() {
    let scene = scene(
        "system.rates.x = 'a + b'\nsolver = { until = 1, method = 'rk4', dt = 1, precision = 'f32' }
        [parameters]\na = { from = 0, to = 1, points = 1_000_000 }\nb = { from = 0, to = 1, points = 1_000_000 }",
    );
    let mut run = start_with(on("few-lookups"), &scene, "run study.toml -o parts/ --device cpu --shard 1/2");
    while count(&scene, "parts") == 0 && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(1));
    }
    if run.try_wait().unwrap().is_none() {
        send(&run, libc::SIGINT);
    }
    assert_ends_with(run, 130);
    let report = scene.then_with(on("few-lookups"), "report parts -o out.json").ok();
    let missing = report.summary()["missing"].as_array().unwrap().clone();
    assert_eq!(missing.len(), count(&scene, "parts") + 1);
    assert!(missing[0][0] == 0 && missing.last().unwrap()[1] == 999_999_999_999u64);
}

fn a_second_ctrl_c_ends_a_run_whose_disk_hangs() {
    let scene = scene(&long_study());
    let mut run =
        start_with(on("stalled"), &scene, "run study.toml -o parts/ --device cpu --checkpoint 0.01");
    wait_for(|| scene.files().contains(&"shim.log".to_owned()));
    for _ in 0..1000 {
        if run.try_wait().unwrap().is_some() {
            return assert_ends_with(run, 130);
        }
        send(&run, libc::SIGINT);
        std::thread::sleep(Duration::from_millis(100));
    }
    run.kill().unwrap();
    run.wait().unwrap();
    panic!("Ctrl-C did not end the run");
}
