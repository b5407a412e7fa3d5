//! Run folders, shards and several devices give the results of one plain run.

mod outputs;
mod parquet_table;
mod readings;
mod versions;

use crate::harness::{DOUBLE_PENDULUM, KERNELS, Outcome, among, assert_close, lagrangia};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, no_way_of_cutting_changes_a_bit);
    enrol!(
        suite,
        plain,
        a_changed_study_is_refused,
        damaged_parts_are_named_and_redone,
        jobs_that_mend_together_set_aside_only_damage,
        a_report_redraws_without_the_study
    );
    enrol!(suite, plain, inputs_and_strangers_are_never_overwritten);
    enrol!(suite, plain, racing_shards_on_unlike_devices_never_mix, a_part_from_two_devices_is_redone);
    outputs::enrol(suite);
    readings::enrol(suite);
    versions::enrol(suite);
}

/// Everything that a folder must hold: failures, hits, paths, hidden tangents, and samples that straddle parts.
pub fn eventful() -> String {
    format!(
        "{DOUBLE_PENDULUM}a_dot = {{ normal = [0, 1] }}\nb_dot = 'sqrt(k)'\n[parameters]\nk = {{ uniform = [-0.1, 2] }}\nidle = {{ uniform = [0, 1] }}
        [ensemble]\nsamples = 21\n[solver]\nuntil = 2\n[events.low]\ncrossing = 'a'\nrecord = 2\nstop = 2\ncolumns = {{ e = 'energy()' }}
        [chaos]\nlyapunov = 1\n[sensitivity]\nsobol = ['b']\n[output]\nsave_every = 0.5
        [[plot]]\nkind = 'map'\nname = 'map'\ncolor = 'b'\n[[plot]]\nkind = 'section'\nname = 'section'\nx = 'b'\ny = \"b'\"
        [[plot]]\nkind = 'path'\nname = 'path'\ny = 'a'\n[[plot]]\nkind = 'band'\nname = 'band'\ny = 'a'\n"
    )
}

fn plain_run(device: &str) -> Outcome {
    lagrangia(eventful(), &["run", "study.toml", "-o", "out.csv", "-o", "out.json", "--device", device]).ok()
}

fn no_way_of_cutting_changes_a_bit(device: &str) {
    let plain = plain_run(device);
    let expected = plain.results();
    for flags in ["--chunk 37 --threads 1", "--chunk 100 --threads 3"] {
        let devices = if device == "gpu" { "gpu:all,gpu:0" } else { "cpu,cpu,cpu" };
        let cut =
            plain.then(&format!("run study.toml -o out.csv -o out.json --device {devices} {flags}")).ok();
        assert!(
            cut.results() == expected && cut.summary()["devices"].as_array().unwrap().len() > 1,
            "{flags}"
        );
    }
    std::thread::scope(|scope| {
        for shard in 0..3 {
            let line = format!(
                "run study.toml -o parts/ --shard {shard}/3 --device {device} --chunk {}",
                50 + shard
            );
            let plain = &plain;
            scope.spawn(move || plain.then(&line).ok());
        }
    });
    let report = plain.then("report parts -o out.csv -o out.json").ok();
    assert!(report.results() == expected && report.summary()["check"]["agrees"] == true);
}

fn a_changed_study_is_refused() {
    let study = "[system]\nrates = { x = 'k', y = 1 }\n[parameters]\nk = 1\n[ensemble]\ntable = 'k.csv'\n[solver]\nuntil = 1\n";
    let line = "run study.toml -o parts/ --device cpu";
    let first =
        among(&[("study.toml", study), ("k.csv", "k\n1\n2\n")], &line.split(' ').collect::<Vec<_>>()).ok();
    let write = |name: &str, text: &str| std::fs::write(first.folder.path().join(name), text).unwrap();
    let assert_refused = |flags: &str, words: &str| {
        let outcome = first.then(&format!("{line} {flags}").replace("cpu --device", ""));
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{}", outcome.stderr);
    };
    assert_refused("--set solver.until=2", "solver.until was 1, and is 2");
    assert_refused("--device reference", "worked in f32");
    write("study.toml", &study.replace("x = 'k', y = 1", "y = 1, x = 'k'"));
    assert_refused("", "system.rates is in another order");
    write(
        "study.toml",
        &format!("# A remark and a plot change no result.\n{study}[[plot]]\nkind = 'histogram'\nx = 'x'"),
    );
    first.then(&format!("{line} --precision f32 --set ensemble.seed=0")).ok();
    assert!(first.then("report parts -o k.csv").stderr.contains("would overwrite"));
    first.then("run study.toml -o other/ --device cpu --set solver.until=2").ok();
    let part = |folder: &str| first.folder.path().join(folder).join("part-00000001.parquet");
    std::fs::copy(part("parts"), part("other")).unwrap();
    assert!(first.then("report other -o out.json").stderr.contains("it is from another run"));
    write("k.csv", "k\n1\n3\n");
    assert_refused("", "k.csv have changed");
    // The folder has its own copy.
    assert_close(&first.then("report parts -o out.csv").ok().column("x"), &[1.0, 2.0], 1e-6);
}

fn damaged_parts_are_named_and_redone() {
    let line = "run study.toml -o parts/ -o out.csv -o out.json --device cpu";
    let (plain, part) =
        (plain_run("cpu"), |folder: &str, k: u32| format!("parts/{folder}/part-{k:08}.parquet"));
    let expected = plain.results();
    assert!(plain.then(line).ok().results() == expected);
    let edit = |name: String, change: fn(&mut Vec<u8>)| {
        let path = plain.folder.path().join(name);
        let mut bytes = std::fs::read(&path).unwrap();
        change(&mut bytes);
        std::fs::write(path, bytes).unwrap();
    };
    edit(part(".", 3), |bytes| bytes.truncate(bytes.len() / 2));
    edit("parts/_paths/part-00000004.pqt".to_owned(), Vec::clear);
    // One bit of a start, which Parquet itself would not notice.
    edit(part(".", 9), |bytes| {
        let at = bytes.windows(8).position(|word| word == 0.5f64.to_le_bytes()).unwrap();
        bytes[at] ^= 1;
    });
    std::fs::remove_file(plain.folder.path().join(part(".", 20))).unwrap();
    let bytes = |name: String| std::fs::read(plain.folder.path().join(name)).unwrap();
    let damaged = bytes(part(".", 9));
    let report = plain.then("report parts -o out.json").ok();
    assert!(
        report.stderr.contains("4 of 158 parts are missing")
            && report.stderr.contains("parts 3 to 4, 9, 20,"),
        "{}",
        report.stderr
    );
    assert_eq!(report.summary()["missing"], serde_json::json!([[12, 19], [36, 39], [80, 83]]));
    let mended = plain.then(line).ok();
    assert!(
        mended.results() == expected && mended.stderr.contains("part-00000003.parquet cannot be read"),
        "{}",
        mended.stderr
    );
    assert!(mended.stderr.contains("computed again") && !report.stderr.contains("computed again"));
    assert_eq!(bytes(part("_damaged", 9) + ".1"), damaged);
    assert_eq!(plain.then("report parts -o out.json").ok().summary()["missing"], serde_json::json!([]));
}

fn jobs_that_mend_together_set_aside_only_damage() {
    let study = "system.rates.x = 'k'\nparameters.k = { from = 0, to = 1, points = 60 }\nsolver.until = 1";
    let first = lagrangia(study, &["run", "study.toml", "-o", "parts/", "--device", "cpu"]).ok();
    let files_in = |folder: &str| {
        let paths =
            std::fs::read_dir(first.folder.path().join(folder)).unwrap().map(|entry| entry.unwrap().path());
        paths
            .filter(|path| path.file_name().unwrap().to_string_lossy().starts_with("part-"))
            .collect::<Vec<_>>()
    };
    let parts = files_in("parts");
    for part in &parts {
        std::fs::write(part, "damage").unwrap();
    }
    std::thread::scope(|scope| {
        for shard in ["0/2", "1/2", "0/3", "0/1"] {
            let first = &first;
            scope.spawn(move || {
                first.then(&format!("run study.toml -o parts/ --device cpu --shard {shard}")).ok()
            });
        }
    });
    let set_aside: Vec<_> =
        files_in("parts/_damaged").iter().map(|path| std::fs::read(path).unwrap()).collect();
    assert!(parts.len() > 10 && set_aside == vec![b"damage"; parts.len()]);
    let report = first.then("report parts -o out.csv").ok();
    assert_close(&report.column("x"), &(0..60).map(|k| f64::from(k) / 59.0).collect::<Vec<_>>(), 1e-6);
}

/// The pilot chooses f32 for it, which `reference` serves in f64.
const EASY: &str = "system.rates.x = 'k'\nparameters.k = { from = 0, to = 1, points = 64 }\nsolver.until = 1
    output.save_every = 0.5";

fn racing_shards_on_unlike_devices_never_mix() {
    let scene = &lagrangia(EASY, &["--version"]);
    for (round, flags) in ["", "", "", "--precision f64"].into_iter().enumerate() {
        let line = |shard: usize, device: &str| {
            format!("run study.toml -o {round}/ --shard {shard}/2 --device {device} {flags}")
        };
        let devices = ["cpu", "reference"];
        let jobs = std::thread::scope(|scope| {
            [0, 1]
                .map(|k| scope.spawn(move || scene.then(&line(k, devices[k]))))
                .map(|job| job.join().unwrap())
        });
        let loser = jobs.iter().position(|job| job.status != 0);
        assert_eq!(loser.is_some(), flags.is_empty());
        if let Some(k) = loser {
            assert!(
                jobs[k].status == 2 && jobs[k].stderr.contains("its device worked in"),
                "{}",
                jobs[k].stderr
            );
            let half = scene.then(&format!("report {round} -o out.json")).ok();
            assert!(half.stderr.contains("32 of 64 parts are missing"), "{}", half.stderr);
            let whole = lagrangia::Options::default().require_whole(true);
            let table = scene.folder.path().join("half.csv");
            let refusal = lagrangia::report(scene.folder.path().join(round.to_string()), [&table], &whole);
            assert!(refusal.unwrap_err().to_string().contains("32 of 64 parts") && !table.exists());
            scene.then(&line(k, devices[1 - k])).ok();
        }
        let report = scene.then(&format!("report {round} -o out.csv -o out.json")).ok();
        assert_close(&report.column("x"), &(0..64).map(|k| f64::from(k) / 63.0).collect::<Vec<_>>(), 1e-6);
        assert_eq!(report.summary()["check"]["agrees"], true);
    }
}

fn a_part_from_two_devices_is_redone() {
    let scene = lagrangia(EASY, &["--version"]);
    let line = |device: &str| format!("run study.toml -o {device}/ --device {device} --precision f64");
    let paths = ["reference", "cpu"].map(|device| {
        scene.then(&line(device)).ok();
        scene.folder.path().join(device).join("_paths/part-00000005.pqt")
    });
    std::fs::copy(&paths[0], &paths[1]).unwrap();
    let mended = scene.then(&line("cpu")).ok();
    assert!(mended.stderr.contains("from another device") && mended.stderr.contains("computed again"));
}

fn a_report_redraws_without_the_study() {
    let direct = lagrangia(eventful(), &["run", "study.toml", "-o", "direct.svg", "--device", "cpu"]).ok();
    direct.then("run study.toml -o parts/ --device cpu").ok();
    std::fs::remove_file(direct.folder.path().join("study.toml")).unwrap();
    direct.then("report parts -o again.svg").ok();
    for plot in ["map", "section", "path", "band"] {
        assert!(
            direct.read(&format!("direct.{plot}.svg")) == direct.read(&format!("again.{plot}.svg")),
            "{plot}"
        );
    }
    assert!(
        direct
            .then("report parts -o new.svg --set plot.1.title=Anew")
            .ok()
            .read("new.map.svg")
            .contains("Anew")
    );
    assert_eq!(direct.then("report parts --set solver.until=3").status, 2);
}

fn inputs_and_strangers_are_never_overwritten() {
    let files = [
        ("study.toml", "[system]\nrates = { x = 1 }\n[ensemble]\ntable = 'x.csv'\n[solver]\nuntil = 1"),
        ("x.csv", "x\n1\n"),
        ("notes/a.txt", ""),
    ];
    let scene = among(&files, &["--version"]);
    for (flags, words) in [
        ("-o notes/../x.csv", "would overwrite"),
        ("-o notes/", "not a run folder"),
        ("-o parts/ -o out.png", "no [[plot]]"),
        ("-o parts/ --shard 2/2", "from 0"),
    ] {
        let outcome = scene.then(&format!("run study.toml {flags}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(words), "{}", outcome.stderr);
    }
    assert_eq!(
        (scene.files(), scene.read("x.csv")),
        (vec!["notes".to_owned(), "x.csv".to_owned()], "x\n1\n".to_owned())
    );
    let abandoned = format!(".lagrangia-{:08x}-killed.part", crc32fast::hash(b"out.json"));
    std::fs::write(scene.folder.path().join(&abandoned), "").unwrap();
    scene.then("run study.toml -o parts/ -o out.json --device cpu").ok();
    assert_eq!(scene.files().contains(&abandoned), !cfg!(unix));
    assert!(scene.then("report parts -o parts/all.parquet").stderr.contains("put it outside"));
}
