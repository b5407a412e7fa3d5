//! Studies that are large in one way take memory in proportion to the job, and give the same answers as small ones.

use std::ops::ControlFlow;
use std::process::ExitCode;

use lagrangia::{Error, Options, Study};

use crate::harness::{
    KERNELS, OSCILLATOR, Outcome, assert_close, assert_refused, attempt, lagrangia, launch, run, this_binary,
};
use crate::pictures::{Png, Svg};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, a_map_is_the_same_however_its_rows_arrive, many_events_are_each_found_and_checked);
    enrol!(
        suite,
        plain,
        a_long_list_is_an_array_like_any_other,
        input_past_a_limit_is_refused,
        a_failed_picture_costs_no_other_file
    );
    let measured: [(&str, fn()); 5] = [
        ("a_listed_number_takes_little_memory", a_listed_number_takes_little_memory),
        ("a_drawn_path_does_not_hold_its_saved_rows", a_drawn_path_does_not_hold_its_saved_rows),
        ("long_paths_are_held_one_at_a_time", long_paths_are_held_one_at_a_time),
        ("a_maps_cell_takes_a_few_bytes", a_maps_cell_takes_a_few_bytes),
        ("a_short_column_takes_little_memory", a_short_column_takes_little_memory),
    ];
    for (name, test) in measured {
        // Under an emulator, the memory is the emulator's.
        let can_measure = cfg!(target_os = "linux") && std::env::var_os("LAGRANGIA_TEST_RUNNER").is_none();
        suite.add_if(format!("{}::{name}", module_path!()), can_measure, test);
    }
}

const MEASURE_MEMORY: &str = "LAGRANGIA_TEST_MEMORY";
const DECAY: &str = "[system]\nrates = { x = '-k*x' }\n[solver]\nuntil = 0.01\nmethod = 'rk4'\ndt = 0.01\n";

/// Acts as the product, and then prints Linux's account of the process. `getrusage` would count the parent's memory too.
pub fn act_and_tell_memory() -> Option<ExitCode> {
    std::env::var_os(MEASURE_MEMORY)?;
    let status = lagrangia::command_line(std::env::args_os());
    eprintln!("{}", std::fs::read_to_string("/proc/self/status").unwrap());
    Some(status)
}

/// A run, and its peak memory in MB.
fn measured(study: &str, output: &str) -> (Outcome, f64) {
    let arguments =
        ["run", "study.toml", "--device", "cpu", "--threads", "2", "-o", "out.json", "-o", output];
    let outcome = launch(this_binary(MEASURE_MEMORY, "1"), study, &arguments).ok();
    let (_, peak) = outcome.stderr.split_once("VmHWM:").unwrap();
    let kilobytes: f64 = peak.split_whitespace().next().unwrap().parse().unwrap();
    (outcome, kilobytes / 1024.0)
}

/// The numbers from 1 to `count`, as an array.
fn counting(count: u32) -> String {
    format!("{:?}", Vec::from_iter(1..=count))
}

fn listed(values: &str) -> String {
    format!("{DECAY}[parameters]\nk = 0\n[initial]\nx = {{ values = {values} }}\n")
}

fn a_listed_number_takes_little_memory() {
    let (outcome, megabytes) = measured(&listed(&counting(200_000)), "rows.json");
    assert_eq!(outcome.summary()["statistics"]["x"]["mean"], 100_000.5);
    assert!(megabytes < 160.0, "{megabytes} MB");
}

fn a_long_list_is_an_array_like_any_other() {
    let study = listed(&counting(300));
    let mut expected: Vec<f64> = (1..=300).map(f64::from).collect();
    assert_eq!(run(&study, "cpu", &[]).column("x"), expected);
    let stored = lagrangia(&study, &["run", "study.toml", "--device", "cpu", "-o", "out/"]).ok();
    assert_eq!(stored.then("report out/ -o out.csv").ok().column("x"), expected);
    expected[6] = 0.25;
    assert_eq!(run(&study, "cpu", &["initial.x.values.7=1/4"]).column("x"), expected);

    let family =
        format!("{}[define]\n'c[1..300]' = {}\n[measure]\nlast = 'c299'", listed("[1]"), counting(300));
    assert_eq!(run(&family, "cpu", &[]).column("last"), [299.0]);
    let bare = format!("{DECAY}[parameters]\nk = {}", counting(300));
    assert_refused(&attempt(&bare, "cpu", &[]), "{ values = [...] }");
    assert_refused(
        &attempt(&study.replace("299", "inf"), "cpu", &[]),
        "values[299]: expected a finite number",
    );
    let times = counting(300).replace("299", "\n1");
    let signal = format!("{study}[signals.F]\ntimes = {times}\nvalues = {}", counting(300));
    assert_refused(
        &attempt(&signal, "cpu", &[]),
        "study.toml:13:1: signals.F.times[299]: times must increase",
    );
}

fn paths(trajectories: u32, rows: f64) -> String {
    let starts = OSCILLATOR.replace("x = 1", &format!("x = {{ from = 1, to = 2, points = {trajectories} }}"));
    format!(
        "{starts}[solver]\nuntil = 40\n[output]\nsave_every = {}\n[[plot]]\nkind = 'path'\ny = 'x'",
        40.0 / rows
    )
}

fn a_drawn_path_does_not_hold_its_saved_rows() {
    let (outcome, megabytes) = measured(&paths(4, 4e6), "out.svg");
    assert!(megabytes < 120.0, "{megabytes} MB");
    let svg = Svg::parse(&outcome.read("out.svg"));
    let (x, y) = svg.to_pixels((3.0 * std::f64::consts::PI, -2.0));
    assert!(svg.lines.iter().flatten().any(|vertex| (vertex.0 - x).hypot(vertex.1 - y) <= 1.0));
}

fn long_paths_are_held_one_at_a_time() {
    // Each has 36 MB of rows.
    let [few, many] = [2, 6].map(|count| measured(&paths(count, 1.5e6), "out.npz"));
    assert_eq!(many.0.summary()["check"]["trajectories"], 6);
    assert!(many.1 < few.1 + 50.0, "{} MB, then {} MB", few.1, many.1);
}

fn maps(points: u32, plots: &[&str]) -> String {
    let axis = format!("{{ from = 1, to = 2, points = {points} }}");
    let plots: String =
        plots.iter().map(|keys| format!("[[plot]]\nkind = 'map'\ncolor = 'x'\n{keys}\n")).collect();
    format!("{DECAY}[parameters]\nk = {axis}\n[initial]\nx = {axis}\n{plots}")
}

fn a_maps_cell_takes_a_few_bytes() {
    let [(_, one), (_, five)] = [1, 5].map(|count| measured(&maps(1024, &vec![""; count]), "out.svg"));
    assert!(five - one < 4.0 * 8.0, "{one} MB, then {five} MB");
}

/// Lines of cells are finished as the rows come, so chunks that end inside a line, and cells of several rows, must not show.
fn a_map_is_the_same_however_its_rows_arrive(device: &str) {
    let study = maps(40, &["name = 'a'", "name = 'b'\nx = 'x'"]) + "[ensemble]\nsamples = 3";
    let draw = |chunk: &str| {
        let outcome =
            lagrangia(&study, &["run", "study.toml", "--device", device, "--chunk", chunk, "-o", "out.svg"])
                .ok();
        ["a", "b"].map(|name| outcome.read(&format!("out.{name}.svg")))
    };
    let whole = draw("4800");
    assert!(whole == draw("1100") && whole == draw("50"));
    let [plain, turned] = whole.map(|text| Svg::parse(&text));
    let color = |svg: &Svg, point| svg.images[0].color_at(svg.to_pixels(point));
    assert_eq!(color(&plain, (1.0, 2.0)), [253, 231, 37]);
    assert_eq!(color(&turned, (2.0, 1.0)), [253, 231, 37]);
}

fn a_short_column_takes_little_memory() {
    // Over 2²³ values in all, so they are counted in bins, of which each column's 24 octaves would have 768 kB.
    let measures: String = (1..=1000).map(|k| format!("m{k} = '{k}*x'\n")).collect();
    let starts = "[initial]\nx = { from = 1, to = 1.6e7, points = 9000, log = true }";
    let (outcome, megabytes) =
        measured(&format!("{DECAY}[parameters]\nk = 0\n{starts}\n[measure]\n{measures}"), "rows.json");
    assert_close(&[outcome.summary()["statistics"]["m10"]["median"].as_f64().unwrap()], &[40_000.0], 10.0);
    assert!(megabytes < 400.0, "{megabytes} MB");
}

fn many_events_are_each_found_and_checked(device: &str) {
    let level = |k: u32| 0.9 - 0.15 * f64::from(k);
    let events: String = (0..12).map(|k| format!("[events.e{k}]\ncrossing = 'x - {}'\n", level(k))).collect();
    let outcome = run(&format!("{OSCILLATOR}[solver]\nuntil = 7\n{events}"), device, &[]);
    assert_eq!(outcome.summary()["check"]["agrees"], true);
    for k in 0..12 {
        assert_close(&outcome.column(&format!("e{k}_time")), &[level(k).acos()], 1e-4);
    }
}

fn input_past_a_limit_is_refused() {
    let measures: String = (0..2001).map(|k| format!("m{k} = {{ max = 'x' }}\n")).collect();
    assert_refused(
        &attempt(&format!("{}[measure]\n{measures}", listed("[1]")), "cpu", &[]),
        "at most 2000 measures",
    );
    assert_refused(&attempt(&maps(2, &[""; 1001]), "cpu", &[]), "at most 1000 plots");
}

fn a_failed_picture_costs_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::write(at("study.toml"), maps(4, &["name = 'lost'", "name = 'drawn'"])).unwrap();
    let study = Study::open(at("study.toml")).unwrap();
    // The picture's name is taken once the run has begun.
    let obstacle = at("out.lost.png");
    let options = Options::default().device("cpu").progress(move |share| {
        if share >= 1.0 {
            std::fs::create_dir_all(obstacle.join("inside")).unwrap();
        }
        ControlFlow::Continue(())
    });
    let outcome = study.run_to(["out.csv", "out.json", "out.png"].map(at), &options);
    assert!(matches!(&outcome, Err(Error::Run(why)) if why.contains("out.lost.png")), "{outcome:?}");
    assert_eq!(std::fs::read_to_string(at("out.csv")).unwrap().lines().count(), 17);
    assert!(at("out.json").is_file());
    Png::decode(&std::fs::read(at("out.drawn.png")).unwrap());
}
