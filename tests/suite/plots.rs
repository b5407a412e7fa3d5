//! Every kind of picture, in every format.

use quick_xml::events::Event;

use crate::harness::{DOUBLE_PENDULUM, assert_close, assert_refused, lagrangia};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        every_kind_draws_and_titles_stay_text,
        impossible_plots_are_refused,
        a_replay_is_found_and_animated
    );
}

const STUDY: &str = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"\n[parameters]\nk = { from = 1, to = 4, points = 9 }
    c = { values = [0.5, 1, 2] }\n[initial]\nx = { normal = [1, 0.2] }\nx_dot = 'c'\n[ensemble]\nsamples = 8\n[solver]\nuntil = 6
    [events.turn]\ncrossing = \"x'\"\nrecord = 3\nstop = 3\n[sensitivity]\nsobol = ['x']\n";

fn every_kind_draws_and_titles_stay_text() {
    let kinds = [
        ("map", "color = 'x'"),
        ("basin", ""),
        ("path", "y = 'x'"),
        ("band", "y = 'x'"),
        ("section", "x = 'x'\ny = 't'"),
        ("bifurcation", "y = 'x'"),
        ("scatter", "x = 'k'\ny = 'x'"),
        ("histogram", "x = 'x'"),
        ("curve", "y = ['x', 't']"),
        ("sobol", ""),
    ];
    let plots = kinds.map(|(kind, keys)| {
        format!("[[plot]]\nkind = '{kind}'\nname = '{kind}'\ntitle = '</text><script>&\"'\n{keys}\n")
    });
    let outcome = lagrangia(
        STUDY.to_owned() + &plots.concat(),
        &["run", "study.toml", "-o", "out.png", "-o", "out.svg", "--device", "cpu"],
    );
    assert_eq!((outcome.status, outcome.files().len()), (0, 20), "{}", outcome.stderr);
    for (kind, _) in kinds {
        let svg = outcome.read(&format!("out.{kind}.svg"));
        let mut reader = quick_xml::Reader::from_str(&svg);
        while reader.read_event().unwrap() != Event::Eof {}
        assert!(
            svg.contains("&lt;script&gt;&amp;") && !svg.contains("<script") && !svg.contains("NaN\""),
            "{kind}"
        );
        let png = std::fs::read(outcome.folder.path().join(format!("out.{kind}.png"))).unwrap();
        let mut reader = png::Decoder::new(std::io::Cursor::new(png)).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let samples = reader.next_frame(&mut pixels).unwrap().color_type.samples();
        // Axes and labels are grey, so colour is data.
        assert!(
            pixels.chunks(samples).filter(|pixel| pixel[0].abs_diff(pixel[2]) > 40).count() > 300,
            "{kind}"
        );
    }
}

fn impossible_plots_are_refused() {
    for (plot, words) in [
        ("{ kind = 'histogram', x = 'turn_tim' }", "did you mean `turn_time`?"),
        ("{ kind = 'map', color = 'x' }", "exactly two grid axes"),
        ("{ kind = 'curve', x = 'x', y = 't' }", "a swept input"),
        ("{ kind = 'sobol', column = 't' }", "under `sobol`"),
    ] {
        let flags = [
            "run",
            "study.toml",
            "-o",
            "out.png",
            "--set",
            "parameters.c=1",
            "--set",
            &format!("plot=[{plot}]"),
        ];
        assert_refused(&lagrangia(STUDY, &flags), words);
    }
    let twice = ["run", "double-pendulum", "--set", "plot.x=theta2", "--set", "plot.y=theta2"];
    assert_refused(&lagrangia("", &twice), "already `x`");
}

fn a_replay_is_found_and_animated() {
    let flags = [
        "replay",
        "study.toml",
        "--at",
        "a=85 deg",
        "--at",
        "b=2",
        "-o",
        "out.csv",
        "-o",
        "out.gif",
        "--device",
        "cpu",
    ];
    let outcome = lagrangia(format!("{DOUBLE_PENDULUM}[solver]\nuntil = 3"), &flags);
    assert_close(&["index", "a_start", "b_start"].map(|name| outcome.column(name)[0]), &[3.0, 1.5, 2.0], 0.0);
    let mut gif =
        gif::Decoder::new(std::fs::File::open(outcome.folder.path().join("out.gif")).unwrap()).unwrap();
    let frames: Vec<Vec<u8>> =
        std::iter::from_fn(|| gif.read_next_frame().unwrap().map(|frame| frame.buffer.to_vec())).collect();
    assert!(frames.len() == 75 && frames.windows(2).all(|pair| pair[0] != pair[1]));
}
