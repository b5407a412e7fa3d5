//! Signals, a second process and a full disk cost no finished work.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::{DOUBLE_PENDULUM, KERNELS, Outcome, lagrangia, product};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, twenty_kills_change_nothing, a_full_disk_keeps_finished_parts);
    enrol!(suite, plain, a_hang_up_stops_a_run_unless_it_is_ignored, repeated_signals_cost_no_checkpoint);
    enrol!(suite, on KERNELS, long_trajectories_go_on_from_a_checkpoint);
}

fn start(scene: &Outcome, line: &str) -> Child {
    start_with(product(), scene, line)
}

pub fn send(child: &Child, signal: libc::c_int) {
    // SAFETY: the child has not been waited for, so this is still its id.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

pub fn start_with(mut command: Command, scene: &Outcome, line: &str) -> Child {
    command
        .args(line.split(' '))
        .current_dir(scene.folder.path())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// The files of a folder that are not drafts.
pub fn count(scene: &Outcome, folder: &str) -> usize {
    let entries = std::fs::read_dir(scene.folder.path().join(folder)).into_iter().flatten().flatten();
    entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_'])).count()
}

pub fn wait_for(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "the run got nowhere");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn plain_run(study: &str, device: &str) -> Outcome {
    lagrangia(study, &["run", "study.toml", "-o", "out.csv", "-o", "out.json", "--device", device]).ok()
}

fn twenty_kills_change_nothing() {
    let grid =
        DOUBLE_PENDULUM.replace("{ values = [0.5, 1.5, 2.0] }", "{ from = 0.1, to = 3, points = 8192 }");
    let plain =
        plain_run(&format!("{grid}[solver]\nuntil = 100\n[events.low]\ncrossing = 'a'\nrecord = 2"), "cpu");
    let (expected, line) =
        (plain.results(), "run study.toml -o parts/ --device cpu --chunk 128 --checkpoint 0.01");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let (before, mut child) = (count(&plain, "parts"), start(&plain, line));
        wait_for(|| count(&plain, "parts") > before);
        std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None, "it ended before it was killed");
    }
    let resumed = plain.then(&format!("{line} -o out.csv -o out.json")).ok();
    assert!(resumed.results() == expected && !resumed.stderr.contains("warning"), "{}", resumed.stderr);
    assert_eq!(std::fs::read_dir(plain.folder.path().join("parts/_work/0-of-1")).unwrap().count(), 0);
}

fn long_trajectories_go_on_from_a_checkpoint(device: &str) {
    // In f32x2, a state would not survive being saved as f64.
    let solver = if device == "gpu" { "precision = 'f32x2'\nuntil = 400" } else { "until = 20_000" };
    let plain = plain_run(
        &format!("{DOUBLE_PENDULUM}[solver]\nmethod = 'rk4'\ndt = 0.01\n{solver}\n[output]\nsave_every = 50"),
        device,
    );
    let (expected, line) =
        (plain.results(), format!("run study.toml -o parts/ --device {device} --checkpoint 0.05"));
    let child = start(&plain, &line);
    wait_for(|| count(&plain, "parts/_work/0-of-1") > 0);
    let signal = |name: &str| {
        assert!(Command::new("kill").args([name, &child.id().to_string()]).status().unwrap().success())
    };
    signal("-STOP");
    let second = plain.then(&line);
    signal("-INT");
    signal("-CONT");
    assert!(
        second.status == 1 && second.stderr.contains("another process is filling shard 0/1"),
        "{}",
        second.stderr
    );
    let stopped = child.wait_with_output().unwrap();
    assert!(
        stopped.status.code() == Some(130)
            && String::from_utf8(stopped.stderr).unwrap().contains("same command again")
    );
    assert_eq!((count(&plain, "parts"), count(&plain, "parts/_work/0-of-1")), (0, 1));
    let resumed = plain.then(&format!("{line} -o out.csv -o out.json")).ok();
    assert!(resumed.results() == expected && resumed.summary()["resumed"] == true);
}

fn a_hang_up_stops_a_run_unless_it_is_ignored() {
    let plain =
        plain_run(&format!("{DOUBLE_PENDULUM}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 20_000"), "cpu");
    let expected = plain.results();
    for (folder, disposition, status) in [("nohup", libc::SIG_IGN, 0), ("terminal", libc::SIG_DFL, 130)] {
        let line =
            format!("run study.toml -o {folder}/ -o out.csv -o out.json --device cpu --checkpoint 0.01");
        let mut command = product();
        command
            .args(line.split(' '))
            .current_dir(plain.folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let inherit = move || {
            // SAFETY: it installs no handler.
            unsafe { libc::signal(libc::SIGHUP, disposition) };
            Ok(())
        };
        // SAFETY: `signal` may be called between `fork` and `exec`.
        let mut child = unsafe { command.pre_exec(inherit) }.spawn().unwrap();
        wait_for(|| count(&plain, &format!("{folder}/_work/0-of-1")) > 0);
        while child.try_wait().unwrap().is_none() {
            send(&child, libc::SIGHUP);
            std::thread::sleep(Duration::from_micros(100));
        }
        assert_eq!(child.wait().unwrap().code(), Some(status), "{folder}");
        assert!(!plain.files().iter().any(|name| name.starts_with('.')), "a draft is left");
        assert!(plain.then(&line).ok().results() == expected);
    }
}

/// `timeout` signals the process, and then its group.
fn repeated_signals_cost_no_checkpoint() {
    let study =
        format!("{DOUBLE_PENDULUM}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 2e6\nprecision = 'f32'");
    for (signal, repeats) in [(libc::SIGTERM, usize::MAX), (libc::SIGINT, 2)] {
        let scene = lagrangia(&study, &["--version"]);
        let mut child = start(&scene, "run study.toml -o parts/ -o out.csv --device cpu --checkpoint 0.5");
        wait_for(|| count(&scene, "parts/_work/0-of-1") > 0);
        for entry in std::fs::read_dir(scene.folder.path().join("parts/_work/0-of-1")).unwrap().flatten() {
            if entry.file_name().to_string_lossy().contains('+') {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
        for _ in 0..repeats {
            if child.try_wait().unwrap().is_some() {
                break;
            }
            send(&child, signal);
            std::thread::sleep(Duration::from_micros(100));
        }
        let stopped = child.wait_with_output().unwrap();
        assert_eq!(stopped.status.code(), Some(130));
        assert!(String::from_utf8(stopped.stderr).unwrap().contains("same command again"));
        assert_eq!(count(&scene, "parts/_work/0-of-1"), 1);
        assert_eq!(scene.files(), ["parts"]);
    }
}

fn a_full_disk_keeps_finished_parts() {
    // Later trajectories have longer paths, and their parts outgrow the limit on a file's size.
    let study = "[system]\nrates = { x = 'cos(t)' }\n[parameters]\nT = { from = 1, to = 400, points = 20 }\n[solver]\nuntil = 'T'\n[output]\nsave_every = 0.1";
    let (plain, line) = (plain_run(study, "cpu"), "run study.toml -o parts/ --device cpu --chunk 2");
    let (expected, limited) = (plain.results(), || {
        let mut shell = Command::new("sh");
        shell.args(["-c", "ulimit -f 64; exec \"$0\" \"$@\"", env!("CARGO_BIN_EXE_lagrangia")]);
        shell
    });
    for name in ["out.csv", "out.parquet", "out.npz"] {
        let failed = plain.then_with(limited(), &format!("run study.toml --device cpu -o {name}"));
        assert!(failed.status == 1 && failed.stderr.contains("cannot write out."), "{}", failed.stderr);
    }
    assert!(plain.results() == expected && plain.files() == ["out.csv", "out.json", "out.paths.csv"]);
    let failed = plain.then_with(limited(), line);
    assert!(
        failed.status == 1
            && failed.stderr.contains("cannot write parts/_paths")
            && failed.stderr.contains("is kept"),
        "{}",
        failed.stderr
    );
    assert!((1..20).contains(&count(&plain, "parts")));
    assert!(plain.then(&format!("{line} -o out.csv -o out.json")).ok().results() == expected);
}
