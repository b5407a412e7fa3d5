//! Recordings as instruments save them, and what a fit refuses.

use super::{SPRING, assert_finds, attempt, attempt_among, csv, fitted, noisy, spring, spring_data, times};
use crate::harness::{assert_close, assert_refused, number};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        saved_forms_read_like_the_clean_file,
        missing_observations_are_skipped,
        the_start_is_at_the_first_row_even_if_that_is_empty,
        mistakes_are_refused_by_name,
        what_cannot_go_with_a_fit_is_refused,
        guesses_whose_trajectories_fail_are_dropped
    );
}

fn saved_forms_read_like_the_clean_file() {
    let clean = spring_data(0.02, 1);
    let expected = number(&fitted(SPRING, &clean, &[])["parameters"]["k"]["value"]);
    let body = clean.strip_prefix("t,height\n").unwrap();
    let restamped = |stamp: &dyn Fn(i64) -> String| {
        let rows = body
            .lines()
            .zip(0..)
            .map(|(line, k)| format!("{},{}\n", stamp(50 * k), line.split_once(',').unwrap().1));
        format!("time,height\n{}", rows.collect::<String>())
    };
    let forms: [(String, &[&str]); 7] = [
        (format!("\u{feff}{}", clean.replace('\n', "\r\n")), &[]),
        (clean.replace(',', ";").replace('.', ","), &[]),
        (format!("# logger 2\nTime (s)\tHeight (m)\n{}", body.replace(',', "\t")), &[]),
        (format!("t,height [m]\n{body}"), &["fit.observe={ 'height [m]' = 'x' }"]),
        (body.to_owned(), &["fit.observe={ 2 = 'x' }", "fit.time=1"]),
        (restamped(&|ms| format!("{}.{:03}", 1_700_000_000 + ms / 1000, ms % 1000)), &[]),
        (
            restamped(&|ms| format!("{}", 1_700_000_000_000_000_000 + 1_000_000 * ms)),
            &["fit.origin=first", "fit.time_unit=1e-9"],
        ),
    ];
    for (data, settings) in forms {
        assert_close(
            &[number(&fitted(SPRING, &data, settings)["parameters"]["k"]["value"])],
            &[expected],
            1e-4,
        );
    }
}

fn missing_observations_are_skipped() {
    let t = times(12.0, 0.05);
    let heights = noisy(t.iter().map(|&t| spring(t)), 0.02, 2);
    let is_kept = |k: &usize| k % 3 != 1 && !(80..140).contains(k);
    let kept = |values: &[f64]| (0..t.len()).filter(is_kept).map(|k| values[k]).collect::<Vec<f64>>();
    let expected = fitted(SPRING, &csv("t,height", &[&kept(&t), &kept(&heights)]), &[]);
    assert_finds(&expected, &[("k", 4.0), ("c", 0.2)], 0.03);
    assert_eq!(expected["pieces"], 1);
    for mark in ["", "NaN", "NA"] {
        let rows = (0..t.len()).map(|k| {
            format!("{},{}\n", t[k], if is_kept(&k) { heights[k].to_string() } else { mark.to_owned() })
        });
        let fit = fitted(SPRING, &format!("t,height\n{}", rows.collect::<String>()), &[]);
        assert_eq!(fit["parameters"], expected["parameters"]);
    }
    // Two sensors that log rows of their own, on shared stamps.
    let rows =
        t.iter().zip(&heights).map(|(t, height)| format!("{t},{height},\n{t},,{}\n", 2.0 * spring(*t)));
    let settings = ["fit.observe.twice=2*x", "fit.sigma={ height = 0.02, twice = 0.1 }"];
    let fit = fitted(SPRING, &format!("t,height,twice\n{}", rows.collect::<String>()), &settings);
    assert_finds(&fit, &[("k", 4.0), ("c", 0.2)], 0.02);
    assert_eq!(fit["observations"], 2 * t.len());
}

fn the_start_is_at_the_first_row_even_if_that_is_empty() {
    let t = times(12.0, 0.05);
    let heights = noisy(t.iter().map(|&t| if t < 1.0 { f64::NAN } else { spring(t) }), 0.02, 3);
    let fit = fitted(SPRING, &csv("t,height", &[&t, &heights]), &["initial={ x = 1, x_dot = -0.1 }"]);
    assert_finds(&fit, &[("k", 4.0), ("c", 0.2)], 0.02);
}

fn mistakes_are_refused_by_name() {
    let data = spring_data(0.02, 1);
    for (settings, words) in [
        (&["fit.observe={ hieght = 'x' }"][..], "has no column `hieght`"),
        (&["fit.observe.height=y"], "`y`"),
        (&["fit.observe={ t = 'x' }"], "would be one column"),
        (&["fit.observe={ height = 'x', Height = 'x' }"], "named twice"),
        (&["fit.unknown.mass=[1, 2]"], "`mass` is not a parameter"),
        (&["fit.unknown.x_start=[1, 2]"], "leave it out of [initial]"),
        (&["fit.unknown.k=[2, 1]"], "the lower first"),
        (&["fit.unknown={}"], "expected from 1 to 64"),
        (&["system.dissipation=0", "measure.m=c"], "neither the motion nor any observation depends on `c`"),
        (&["fit.sigma.angle=1"], "`observe` has no `angle`"),
        (&["fit.sigma.height=0"], "above zero"),
        (&["fit.data=absent.csv"], "cannot read absent.csv"),
        (&["fit.data=['data.csv', 'data.csv']"], "listed twice"),
        (&["fit.data=['data.csv', './data.csv']"], "listed twice"),
        (&["fit.sigma.height=0.01*recording"], "cannot use `recording`"),
        (&["fit.unknown.c=[0, 'k']"], "cannot use `k`"),
        (&["fit.data=[]"], "expected a file"),
        (&["fit.guess=3"], "unknown key"),
        (&["solver.start=1"], "starts at a recording's first row"),
        (&["signals.u={}", "system.forces.x=u"], "has no column `u`"),
    ] {
        assert_refused(&attempt(SPRING, &data, settings), words);
    }
    for (data, words) in [
        ("t,height\n0,1\n2,1\n1,0\n3,1\n4,1\n5,1\n", "times must not go backwards, but 1 follows 2"),
        ("t,height\n0,1\n1,0\n2,1\n3,0\n", "fewer observations than unknowns: 4 for 2"),
        ("t,height\n0,1\n1,high\n2,1\n3,0\n4,1\n5,0\n", "column `height`: expected a number"),
        ("t,height\n0,1\n,0\n2,1\n3,0\n4,1\n5,0\n", "column `t`: the cell is empty"),
        ("t,height\n,1\n1,0\n2,1\n3,0\n4,1\n5,0\n6,1\n", "column `t`: the cell is empty"),
        ("t,height\n0,1\n1,1e200\n2,1\n3,0\n4,1\n5,0\n", "whose square would overflow"),
        ("t,height\n0,1\n", "no observation after"),
        ("t,height\n", "no observation after"),
    ] {
        assert_refused(&attempt(SPRING, data, &[]), words);
    }
    let short = "t,u,height\n0,1,1\n1,1,0\n2,1,1\n3,1,0\n4,1,1\n5,,0\n";
    assert_refused(
        &attempt(SPRING, short, &["signals.u={}", "system.forces.x=u"]),
        "recorded from t = 0 to 4",
    );
    let driven = short.replace("5,,0", "5,1,0");
    let longer = format!("{driven}9,1,1\n");
    let settings = ["fit.data=['a.csv', 'b.csv']", "signals.u={}", "system.forces.x=u", "solver.until=9"];
    let outcome = attempt_among(SPRING, &[("a.csv", &longer), ("b.csv", &driven)], "cpu", &settings);
    assert_refused(&outcome, "the signals of recording 2 do not reach t = 9");
    let with_ruler = driven.replace("t,u,", "t,ruler,");
    assert_refused(&attempt(SPRING, &with_ruler, &["fit.observe.ruler=k"]), "does not show its noise");
}

fn what_cannot_go_with_a_fit_is_refused() {
    let data = spring_data(0.02, 1);
    for (setting, words) in [
        ("initial.x={ values = [1, 2] }", "a fit takes one value of this"),
        ("ensemble.samples=10", "one trajectory for each recording"),
        ("noise.w=white", "must be deterministic"),
        ("equilibria={}", "cannot go with [fit]"),
        ("system={ map = { x = 'k*x + c' } }", "an iterated map cannot be fitted"),
    ] {
        assert_refused(&attempt(SPRING, &data, &[setting]), words);
    }
    let plain = "[system]\nrates = { x = '-x' }\n[solver]\nuntil = 1";
    assert_refused(
        &crate::harness::lagrangia(plain, &["run", "study.toml", "-o", "out.toml"]),
        "has no [fit]",
    );
    let own_file =
        attempt_among(SPRING, &[("data.csv", &data)], "cpu", &[]).then("run study.toml -o study.toml");
    assert!(own_file.status == 2 && own_file.read("study.toml") == SPRING, "{}", own_file.stderr);
}

fn guesses_whose_trajectories_fail_are_dropped() {
    let data = spring_data(0.02, 1);
    let fit = fitted(SPRING, &data, &["system.lagrangian=x'^2/2 - sqrt(k)*x^2/2", "fit.unknown.k=[-50, 50]"]);
    assert_finds(&fit, &[("k", 16.0)], 0.01);
    assert!(number(&fit["failed_guesses"]) > 10.0, "{fit}");
    let hopeless = attempt(SPRING, &data, &["system.lagrangian=x'^2/2 - sqrt(-k)*x^2/2"]);
    assert!(hopeless.status == 1 && hopeless.stderr.contains("guesses failed"), "{}", hopeless.stderr);
}
