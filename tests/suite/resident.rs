//! A GPU that makes its own inputs and statistics gets the bits that the host would.

use std::process::ExitCode;

use lagrangia::internals::{
    Conversion, DeviceConversions, Node, Precision, Room, Shape, Study, Tamper, command_line, lower,
};

use crate::harness::{
    DOUBLE_PENDULUM, OSCILLATOR, Outcome, assert_close, lagrangia, launch, number, product, this_binary,
};
use crate::monte_carlo::RUNAWAY;
use crate::pictures::Svg;
use crate::{Suite, enrol};

const FAULT: &str = "LAGRANGIA_TEST_CONVERSION";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on["gpu"], a_map_with_events_and_measures, a_long_axis_with_arithmetic_and_failures);
    enrol!(suite, on["gpu"], draws_and_schedules_that_vary, binned_statistics_match_their_closed_form);
    enrol!(suite, on["gpu"], the_check_catches_a_wrong_conversion, tables_may_fill_several_buffers);
    enrol!(suite, on["gpu"], hits_before_failures_are_reduced_and_drawn);
    enrol!(suite, plain, four_gigabytes_hold_fifty_thousand_sections);
}

fn on(device: &str, study: &str, flags: &str) -> Outcome {
    let line = format!("run study.toml --device {device} -o out.json {flags}");
    lagrangia(study, &line.split_whitespace().collect::<Vec<_>>()).ok()
}

fn pictures(outcome: &Outcome) -> Vec<String> {
    outcome.files().iter().filter(|name| name.ends_with(".svg")).map(|name| outcome.read(name)).collect()
}

/// Runs a study with all on the device, with its rows brought back, and in chunks so small that the host does all.
#[track_caller]
fn assert_same_everywhere(device: &str, study: &str, flags: &str) -> Outcome {
    let reduced = on(device, study, &format!("{flags} -o out.svg --chunk 3000"));
    let filled = on(device, study, &format!("{flags} -o out.svg -o out.csv"));
    let hosted = on(device, study, &format!("{flags} -o out.svg -o out.csv --chunk 1000"));
    assert!(
        reduced.summary()["reduced_on_device"].as_u64() > Some(2000)
            && hosted.summary()["reduced_on_device"] == 0
    );
    assert!(filled.results() == hosted.results());
    assert_eq!(reduced.results().1, hosted.results().1);
    assert_eq!(reduced.summary()["warnings"], hosted.summary()["warnings"]);
    assert!(!pictures(&hosted).is_empty() && pictures(&reduced) == pictures(&hosted));
    hosted
}

fn a_map_with_events_and_measures(device: &str) {
    let grid = DOUBLE_PENDULUM
        .replace("{ values = [0.5, 1.5, 2.0] }", "{ from = -9, to = 9, points = 70 }")
        .replace("{ values = [-1, 2] }", "{ from = 0.1, to = 3, points = 61, log = true }");
    let study = format!(
        "{grid}[events.left]\nwhen = \"b' < -4\"\nstop = true\n[events.right]\nwhen = \"b' > 4\"\nstop = true
        [events.tick]\nevery = 0.3\n[measure]\nlow = {{ min = 'a', after = 0.5 }}\nlevel = {{ rms = 'b', after = 0.35 }}
        [solver]\nmethod = 'rk4'\ndt = 0.05\nstart = 1\nuntil = 0.1\n[[plot]]\nkind = 'basin'\n[[plot]]\nkind = 'map'\ncolor = 'level'
        [[plot]]\nkind = 'histogram'\nx = 'left_time'"
    );
    assert_same_everywhere(device, &study, "--set solver.start=-0.1 --set solver.until=0.8");
    assert_same_everywhere(device, &study, "--precision f64");
}

fn a_long_axis_with_arithmetic_and_failures(device: &str) {
    let study = "[system]\nrates = { x = 'c*x^2' }\n[parameters]\np = { from = -0.3, to = 1.7, points = 9001 }
        c = 'sqrt(p)/3 + sin(p)*p^2'\n[initial]\nx = '1 - p/7'\n[solver]\nuntil = 1\n[[plot]]\nkind = 'curve'\ny = 'x'";
    let status = &assert_same_everywhere(device, study, "").summary()["status"];
    // The first 1,350 values of p are negative. Of the other 7,651, those with a large c blow up.
    assert_eq!(status["infeasible"], 1350, "{status}");
    assert!((1.0..7651.0).contains(&number(&status["finished"])), "{status}");
    assert_same_everywhere(device, study, "--shard 1/3");
}

fn hits_before_failures_are_reduced_and_drawn(device: &str) {
    let grid = "{ from = -2.995, to = 2.995, points = 600 }\nc = { values = [1, 2, 3, 4] }";
    let study = RUNAWAY.replace("{ values = [-3, -2, -0.5, 0.2, 0.5, 2, 4, 5, 8] }", grid)
        + "[[plot]]\nkind = 'curve'\nname = 'curve'\ny = 'right_time'\n[[plot]]\nkind = 'map'\ncolor = 'left_count'
        [[plot]]\nkind = 'histogram'\nx = 'left_time'";
    let outcome = assert_same_everywhere(device, &study, "");
    // Of the 550 feasible values of a, the 202 above 50/51 reach 50.
    assert_eq!(outcome.summary()["events"]["right"]["probability"], 202.0 / 550.0);
    let curve = Svg::parse(&outcome.read("out.curve.svg"));
    let (x, y) = curve.to_pixels((2.005, 1.0 / 2.005 - 1.0 / 50.0));
    assert!(curve.lines[0].iter().any(|vertex| (vertex.0 - x).hypot(vertex.1 - y) < 1.0));
}

fn draws_and_schedules_that_vary(device: &str) {
    let study = "[system]\nrates = { x = 'a*cos(w*t) - x' }\n[parameters]\na = { normal = [1, 0.1] }\nw = { uniform = [1, 2] }
        T = { values = [0.5, 0.77, 1.3] }\n[ensemble]\nsamples = 1501\n[measure]\nlevel = { mean = 'x', after = 'T/2' }
        [solver]\nmethod = 'rk4'\ndt = 0.1\nuntil = 'T'\n[[plot]]\nkind = 'curve'\ny = 'level'";
    assert_same_everywhere(device, study, "");
}

/// With this many values, quantiles come from bins. x = x0 cos(t), and x0 is spread evenly.
fn binned_statistics_match_their_closed_form(device: &str) {
    let count = 1_500_001;
    let grid = OSCILLATOR.replace("x = 1", &format!("x = {{ from = -1, to = 3, points = {count} }}"));
    let study = format!("{grid}[solver]\nmethod = 'rk4'\ndt = 0.01\nuntil = 0.01");
    let reduced = on(device, &study, "");
    let summary = reduced.summary();
    let x = &summary["statistics"]["x"];
    assert!(summary["reduced_on_device"] == count && x["median_error"].as_f64() > Some(0.0));
    let found = |value: &serde_json::Value| value.as_f64().unwrap() / 0.01f64.cos();
    assert_close(&[&x["mean"], &x["min"], &x["max"]].map(found), &[1.0, -1.0, 3.0], 1e-6);
    assert_close(&[found(&x["sd"])], &[4.0 / 12f64.sqrt()], 2e-6);
    assert_close(
        &[&x["median"], &x["percentiles"]["5"], &x["percentiles"]["99"]].map(found),
        &[1.0, -0.8, 2.96],
        4e-4,
    );
    let from_the_device = reduced.take_results();
    let stored = reduced.then(&format!("run study.toml --device {device} -o kept/")).ok();
    assert_eq!(stored.then("report kept -o out.json").ok().results(), from_the_device);
}

/// With [`FAULT`] set, this test binary is the product, with a constant of one of its device's conversions changed.
pub fn act_with_a_wrong_conversion() -> Option<ExitCode> {
    fn nudge(conversion: &mut Conversion, constant: f64) {
        for node in conversion.nodes.iter_mut().filter(|node| **node == Node::Constant(constant.to_bits())) {
            *node = Node::Constant((constant * 1.0001).to_bits());
        }
    }
    let tamper: fn(&mut DeviceConversions) = match std::env::var(FAULT).ok()?.as_str() {
        "fill" => |conversions| nudge(&mut conversions.fill, 1.25),
        _ => |conversions| nudge(conversions.finish.as_mut().unwrap(), 0.375),
    };
    Some(command_line(std::env::args_os(), Tamper { conversions: Some(tamper), ..Tamper::default() }))
}

fn the_check_catches_a_wrong_conversion(device: &str) {
    let grid = OSCILLATOR.replace("x = 1", "x = { from = 1.25, to = 2, points = 5000 }");
    let study = format!("{grid}[solver]\nmethod = 'rk4'\ndt = 0.125\nstart = 0.125\nuntil = 0.375");
    for (fault, words) in [("fill", "ended differently"), ("finish", "statistics of `t` differ")] {
        let faulty = this_binary(FAULT, fault);
        let outcome = launch(faulty, &study, &["run", "study.toml", "--device", device, "-o", "out.json"]);
        assert!(outcome.status == 3 && outcome.stderr.contains(words), "{fault}: {}", outcome.stderr);
    }
}

/// The tables take 160 MB, more than one of lavapipe's buffers, and only the first rows of each are used.
fn tables_may_fill_several_buffers(device: &str) {
    let grid = OSCILLATOR.replace("x = 1", "x = { from = 1, to = 2, points = 2000 }");
    let study = format!(
        "{grid}[events.centre]\ncrossing = 'x'\nrecord = 5000\n[solver]\nmethod = 'rk4'\ndt = 0.1\nuntil = 9"
    );
    let with_memory = |gigabytes: &str| {
        let mut command = product();
        command.env("LAGRANGIA_GPU_MEMORY", gigabytes);
        launch(command, &study, &["run", "study.toml", "--device", device, "-o", "out.csv", "-o", "out.json"])
    };
    let roomy = with_memory("1").ok();
    assert_eq!(roomy.numbers("out.centre.csv", "t").len(), 3 * 2000);
    assert!(roomy.results() == with_memory("0.05").ok().results());
    crate::harness::assert_refused(&with_memory("4 GB"), "LAGRANGIA_GPU_MEMORY");
}

fn four_gigabytes_hold_fifty_thousand_sections() {
    let problem = Study::load("poincare".as_ref(), &[]).unwrap().problem;
    let kernel = lower(&problem, Precision::F64).unwrap().kernel;
    // DX12 and most Vulkan drivers stop a buffer short of 2 GiB.
    let capacity =
        Room { memory: 4_000_000_000, largest_buffer: (1 << 31) - 1 }.capacity(&Shape::new(&kernel));
    assert!((50_000..55_555).contains(&capacity.trajectories) && !capacity.holds_two);
}
