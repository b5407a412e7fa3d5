//! What other machines do: compilers that fold or refuse, subnormals that are flushed, and small stacks.

use std::process::{Command, ExitCode};

use lagrangia::internals::{Kernel, Op, Operator, SIMULATED_COMPILER, Tamper, Type, command_line};
use lagrangia::{Options, Study};

use crate::harness::{KERNELS, OSCILLATOR, Outcome, lagrangia, launch, number, run, this_binary};
use crate::{Suite, enrol};

const PLATFORM: &str = "LAGRANGIA_TEST_PLATFORM";

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on KERNELS, a_sound_device_passes_its_self_test);
    enrol!(suite, on["gpu"], the_self_test_names_a_wrong_operation, a_failing_gpu_gives_way_to_the_cpu);
    enrol!(suite, plain, the_deepest_study_fits_a_small_stack);
    let can_flush = cfg!(all(target_os = "linux", target_arch = "x86_64"));
    suite.add_if("platforms::a_flushed_decay_is_no_fault".to_owned(), can_flush, a_flushed_decay_is_no_fault);
    suite.add_if("platforms::harmful_underflow_is_caught".to_owned(), can_flush, harmful_underflow_is_caught);
}

/// With [`PLATFORM`] set, this test binary is the product on such a machine.
pub fn act_on_another_platform() -> Option<ExitCode> {
    let mut tamper = Tamper::default();
    match std::env::var(PLATFORM).ok()?.as_str() {
        "sound" => SIMULATED_COMPILER.set(|_| {}).unwrap(),
        "folds" => SIMULATED_COMPILER.set(fold_the_test_for_nan).unwrap(),
        "refuses" => SIMULATED_COMPILER.set(refuse_time_loops).unwrap(),
        "rounds" => SIMULATED_COMPILER.set(|kernel| swap(kernel, Operator::Floor, Operator::Round)).unwrap(),
        "flushes" => flush_subnormals(),
        "flushes and errs" => {
            flush_subnormals();
            tamper.kernel = Some(|kernel| crate::check::replace(kernel, 2.5, 2.6));
        }
        other => panic!("no platform is called {other}"),
    }
    Some(command_line(std::env::args_os(), tamper))
}

fn on(platform: &str) -> Command {
    this_binary(PLATFORM, platform)
}

fn swap(kernel: &mut Kernel, old: Operator, new: Operator) {
    for value in &mut kernel.values {
        if let Op::Apply(operator, _) = &mut value.op
            && *operator == old
        {
            *operator = new;
        }
    }
}

/// What fast math makes of it: a comparison that always holds.
fn fold_the_test_for_nan(kernel: &mut Kernel) {
    let is_whole_constant = |value: &Op, ty| matches!(value, Op::Constant(_)) && ty == Type::Int;
    let is_constant: Vec<bool> =
        kernel.values.iter().map(|value| is_whole_constant(&value.op, value.ty)).collect();
    let mut operands = kernel.values.iter().flat_map(|value| value.op.operands());
    let Some(&constant) = operands.find(|operand| is_constant[operand.0]) else { return };
    for value in &mut kernel.values {
        if let Op::Apply(Operator::IsFinite, _) = value.op {
            value.op = Op::Apply(Operator::Equal, vec![constant; 2].into());
        }
    }
}

/// The probe compiles, and a study's kernel is not valid WGSL.
fn refuse_time_loops(kernel: &mut Kernel) {
    if kernel.flops_per_step() > 0 {
        swap(kernel, Operator::Mul, Operator::And);
    }
}

/// Threads that start later inherit the setting.
fn flush_subnormals() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: this is the control word's default, with flush-to-zero and denormals-are-zero.
    unsafe {
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x9fc0u32)
    };
    assert_eq!(std::hint::black_box(f32::MIN_POSITIVE) / 2.0, 0.0);
}

fn a_sound_device_passes_its_self_test(device: &str) {
    let report = lagrangia("", &["devices", "--test", "--device", device]);
    let passes = report.stdout.matches("passed all").count();
    assert!(report.status == 0 && passes >= 2, "{}{}", report.stdout, report.stderr);
    assert!(
        report.stdout.contains(env!("CARGO_PKG_VERSION")) && report.stdout.contains(std::env::consts::OS)
    );
}

fn the_self_test_names_a_wrong_operation(device: &str) {
    let report = launch(on("rounds"), "", &["devices", "--test", "--device", device]);
    assert_eq!(report.status, 1, "{}{}", report.stdout, report.stderr);
    let line = report.stdout.lines().find(|line| line.contains("`floor(x)`")).expect(&report.stdout);
    let after = |word: &str| -> f64 {
        line.split(word).nth(1).unwrap().split([' ', ',']).next().unwrap().parse().unwrap()
    };
    let x = after("x = ");
    assert_eq!([after("gave "), after("expected ")], [x.round_ties_even(), x.floor()], "{line}");
    assert!(!report.stdout.contains("integers:"), "{}", report.stdout);
}

fn a_failing_gpu_gives_way_to_the_cpu(_: &str) {
    let study = format!("{OSCILLATOR}x_dot = {{ from = 0, to = 1, points = 9 }}\n[solver]\nuntil = 2");
    let kind = |outcome: &Outcome| outcome.summary()["devices"][0]["kind"].clone();
    let sound = launch(on("sound"), &study, &["run", "study.toml", "-o", "out.json"]).ok();
    assert!(kind(&sound) == "gpu" && !sound.stderr.contains("warning"), "{}", sound.stderr);
    for (platform, cause, precision) in [("folds", "is_finite", "f32"), ("refuses", "failed", "f32x2")] {
        let scene = run(&study, "cpu", &[&format!("solver.precision={precision}")]);
        let expected = scene.take_results();
        let line = format!("run study.toml --precision {precision} -o parts/");

        let refused = scene.then_with(on(platform), &format!("{line} --device gpu"));
        let is_clear = refused.stderr.contains(cause) && refused.stderr.contains("--device cpu");
        assert!(refused.status == 1 && is_clear, "{}", refused.stderr);
        assert!(!scene.files().contains(&"parts".to_owned()));

        let outcome = scene.then_with(on(platform), &format!("{line} -o out.csv -o out.json")).ok();
        assert!(kind(&outcome) == "cpu" && outcome.results() == expected);
        let said: Vec<&str> =
            outcome.stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
        assert!(
            said.len() == 1 && said[0].contains("the CPU took over") && said[0].contains(cause),
            "{said:?}"
        );
        let first = outcome.summary();
        outcome.take_results();
        let reported = scene.then("report parts -o out.json").ok().summary();
        for summary in [&first, &reported] {
            assert_eq!(summary["warnings"], serde_json::json!(said));
            assert_eq!(summary["precision"], if precision == "f32" { "f32" } else { "f64" });
        }
    }
}

fn the_deepest_study_fits_a_small_stack() {
    let bracketed = format!("{}x{}", "(".repeat(95), ")".repeat(95));
    let study = move |calls: u32| {
        let mut builder =
            Study::builder().coordinates(["x"]).initial("x", 1).until(1).set("define.\"h0(a)\"", "a");
        for k in 1..=calls {
            builder = builder.set(&format!("define.\"h{k}(a)\""), format!("h{}(a)", k - 1));
        }
        builder.lagrangian(&format!("x'^2/2 - h{calls}(x)*{bracketed}/2")).build()
    };
    let work = move || {
        let solution = study(630).unwrap().run(&Options::default().device("cpu")).unwrap();
        assert!((solution.ends().numbers("x").unwrap()[0] - 1f64.cos()).abs() < 1e-4);
        assert!(study(650).unwrap_err().to_string().contains("nested more than 640 deep"));
    };
    // Half of what Windows gives a main thread, and what macOS gives any other.
    std::thread::Builder::new().stack_size(512 << 10).spawn(work).unwrap().join().unwrap();
}

/// Its amplitude falls to e⁻¹²⁵, far below f32's range.
const DECAY: &str =
    "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - 1e6*x^2/2\"\ndissipation = \"250*x'^2/2\"
    [initial]\nx = { from = 0.5, to = 2, points = 8 }\n[solver]\nmethod = 'rk4'\ndt = 1e-4\nuntil = 1\n";

fn checked(platform: &str, study: &str) -> Outcome {
    launch(on(platform), study, &["run", "study.toml", "--device", "cpu", "-o", "out.json", "-o", "out.csv"])
}

fn a_flushed_decay_is_no_fault() {
    let observed = "[measure]\nradius = { min = \"sqrt(x^2 + x'^2)\" }\nlate = { rms = '1e6*x', after = 0.3 }
        phase = \"atan2(x', 1000*x)\"\n[events.zero]\ncrossing = 'x'\n[output]\nsave_every = 0.00071";
    for method in ["rk4", "midpoint"] {
        for more in ["", observed] {
            let outcome = checked("flushes", &(DECAY.replace("rk4", method) + more)).ok();
            assert_eq!(outcome.statuses(), ["finished"; 8], "{method}");
            assert!(outcome.column("x").iter().all(|x| x.abs() < 1e-30));
            let check = &outcome.summary()["check"];
            let skipped = number(&check["skipped"]);
            assert!(2.0 * skipped < number(&check["stretches"]), "{method}: {check}");
            if more.is_empty() {
                assert_eq!(skipped, 0.0, "{method}: {check}");
            }
        }
    }
}

fn harmful_underflow_is_caught() {
    // An electron's energy in joules: the square of its momentum is 8e-49.
    let electron = "[system]\nrates = { p = '-p' }\n[initial]\np = 9e-25\n[solver]\nuntil = 1
        [measure]\nkinetic = 'p^2/(2*9.1e-31)'";
    assert_eq!(checked("flushes", electron).ok().summary()["precision"], "f64");
    let outcome = checked("flushes", &electron.replace("until = 1", "until = 1\nprecision = 'f32'"));
    assert!(outcome.status == 3 && outcome.stderr.contains("underflow f32"), "{}", outcome.stderr);
    // A wrong kernel is found beside a component that has underflowed, and in one that is tiny throughout.
    for start in ["1", "1e-25"] {
        let study = format!(
            "[system]\nrates = {{ x = '-1e3*x', y = '-2.5*y' }}\n[initial]\nx = 1e-36\ny = {start}
            [solver]\nmethod = 'rk4'\ndt = 1e-3\nuntil = 1\nprecision = 'f32'"
        );
        checked("flushes", &study).ok();
        assert_eq!(checked("flushes and errs", &study).status, 3, "{start}");
    }
}
