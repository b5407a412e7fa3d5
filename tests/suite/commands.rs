//! The commands, their files and their refusals.

use lagrangia::internals::BUNDLED;

use crate::harness::{
    OSCILLATOR, assert_close, assert_refused, attempt, lagrangia, launch, product, run, shrunk,
};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, bundled_studies_run_and_draw, a_map_tells_never_from_failed);
    enrol!(
        suite,
        plain,
        mistakes_name_their_line,
        bad_outputs_are_refused_first,
        files_read_as_editors_save_them
    );
    enrol!(suite, plain, without_an_adapter, statistics_match_the_grid, overrides_apply_in_order);
}

fn oscillator() -> String {
    format!("{OSCILLATOR}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 1\n")
}

fn bundled_studies_run_and_draw() {
    let listed = lagrangia("", &["examples"]).stdout;
    for (name, text) in BUNDLED {
        assert!(listed.contains(name) && text.lines().next().unwrap().ends_with('?'));
        assert_eq!(lagrangia("", &["examples", name]).stdout, *text);
        let outcome = lagrangia(shrunk(text), &["run", "study.toml", "--device", "cpu"]);
        // A grid at one energy reaches beyond what that energy allows.
        let warnings = usize::from(text.contains("{ energy ="));
        assert!(
            outcome.status == 0
                && outcome.stderr.matches("warning").count() <= warnings
                && !outcome.stderr.contains('\r'),
            "{name}: {}",
            outcome.stderr
        );
        let files = outcome.files();
        assert!(
            files.contains(&"study.json".to_owned()) && files.iter().any(|file| file.ends_with(".png")),
            "{files:?}"
        );
    }
}

fn a_map_tells_never_from_failed() {
    // A third fails, a third never gets there, and a third does.
    let study = "[system]\nrates = { x = 'sqrt(a)*b' }\n[parameters]\na = { values = [-1, 0, 1] }\nb = { values = [2, 2.5] }
        [solver]\nuntil = 1\n[events.far]\nwhen = 'x > 1'\n[[plot]]\nkind = 'map'\ncolor = 'far_time'";
    let outcome = lagrangia(study, &["run", "study.toml", "-o", "map.png", "--device", "cpu"]);
    let file = std::io::BufReader::new(std::fs::File::open(outcome.folder.path().join("map.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let info = reader.next_frame(&mut pixels).unwrap();
    let row = &pixels[info.height as usize / 3 * info.line_size..];
    let [failed, never, arrived] = [0.2, 0.45, 0.7]
        .map(|x| &row[(x * f64::from(info.width)) as usize * info.color_type.samples()..][..3]);
    assert!(
        failed != never
            && never != arrived
            && failed != arrived
            && ![failed, never, arrived].contains(&&[255; 3][..])
    );
}

fn mistakes_name_their_line() {
    for (old, new, words) in [
        ("x^2/2", "x^2/(2", "study.toml:3:28: system.lagrangian: this `(` is never closed"),
        ("x^2/2", "sinn(x)", "did you mean `sin`?"),
        ("x^2/2", "x^2/(1 - 1)", "study.toml:3:14: system.lagrangian: part of this is not a finite number"),
        ("x = 1", "y = 1", "study.toml:5:1: initial.y: `y` is not part of the state"),
        ("x = 1", "x = pi/2", "goes in double quotes"),
        ("x = 1", "x = 'x_dot'\nxdot = 'x'", "in a circle"),
        ("x = 1", "x = { from = 0, to = 1, points = 2.5 }", "expected a whole number"),
        ("dt = 0.01\n", "", "needs `dt`"),
        ("dt = 0.01", "dt = 0.01\nrtol = 1e-5", "study.toml:9:8: solver.rtol"),
        ("until = 1", "until = 1\n[events.e]\nwhen = 'x'", "expected a condition"),
        ("until = 1", "until = 1\n[parameters]\nx = 2", "declared twice"),
    ] {
        let outcome = attempt(&oscillator().replace(old, new), "cpu", &[]);
        assert!(
            outcome.status == 2 && outcome.stderr.contains(words) && outcome.files().is_empty(),
            "{new}: {}",
            outcome.stderr
        );
    }
}

fn bad_outputs_are_refused_first() {
    for (output, words) in [
        ("out.txt", ".csv"),
        ("missing/out.csv", "no folder"),
        ("out.png", "no [[plot]]"),
        ("good.csv", "overwrite"),
    ] {
        let outcome = lagrangia(oscillator(), &["run", "study.toml", "-o", "good.csv", "-o", output]);
        assert!(
            outcome.status == 2 && outcome.stderr.contains(words) && outcome.files().is_empty(),
            "{}",
            outcome.stderr
        );
    }
}

fn files_read_as_editors_save_them() {
    let text = oscillator().replace("x = 1", "x = '60°'");
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    for bytes in [
        utf16(&format!("\u{feff}{}", text.replace('\n', "\r\n"))),
        text.replace('\n', "\r").into_bytes(),
        [b"# 60\xb0 from the vertical\n", text.as_bytes()].concat(),
    ] {
        let outcome = lagrangia(bytes, &["run", "study.toml", "-o", "out.csv", "--device", "cpu"]);
        assert_close(&outcome.column("x"), &[60f64.to_radians() * 1f64.cos()], 1e-6);
    }
    let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
    for (bytes, cause) in [(utf16(&text), "UTF-16 with no byte-order mark"), (latin, "is not UTF-8")] {
        let outcome = lagrangia(bytes, &["run", "study.toml", "-o", "out.csv", "--device", "cpu"]);
        assert_refused(&outcome, cause);
        assert_refused(&outcome, "as UTF-8");
    }
}

fn without_an_adapter() {
    let run_on = |device: &str| {
        let mut command = product();
        command.env("WGPU_BACKEND", "noop");
        launch(command, oscillator(), &["run", "study.toml", "-o", "out.json", "--device", device])
    };
    assert_eq!(run_on("auto").summary()["devices"][0]["kind"], "cpu");
    let refused = run_on("gpu");
    assert!(
        refused.status == 1 && refused.stderr.contains("mesa-vulkan-drivers") && refused.files().is_empty(),
        "{}",
        refused.stderr
    );
}

fn statistics_match_the_grid() {
    // The whole numbers up to n, over several chunks.
    let n = 200_000f64;
    let outcome = run(
        &oscillator(),
        "cpu",
        &["initial.x={ from = 0, to = 200000, points = 200001 }", "solver.until=0"],
    );
    let got = ["mean", "sd", "min", "median", "max"]
        .map(|name| outcome.summary()["statistics"]["x"][name].as_f64().unwrap());
    assert_close(&got, &[n / 2.0, ((n + 1.0) * (n + 2.0) / 12.0).sqrt(), 0.0, n / 2.0, n], 1e-7);
    assert!(outcome.column("index").into_iter().eq((0..=200_000).map(f64::from)));
}

fn overrides_apply_in_order() {
    let flags = [
        "run",
        "study.toml",
        "-o",
        "out.csv",
        "--device",
        "cpu",
        "--unset",
        "solver",
        "--set",
        "solver.until=pi",
        "--set",
        "initial.x=120 deg",
    ];
    assert_close(&lagrangia(oscillator(), &flags).column("x"), &[-120f64.to_radians()], 1e-5);
    assert_eq!(attempt(&oscillator(), "cpu", &["parameters.k=1"]).status, 2);
}
