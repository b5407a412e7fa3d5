//! No text of a study, of its files or of the arguments reaches the terminal as a command to it.

use lagrangia::Study;

use crate::harness::{Outcome, among, lagrangia};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, a_studys_text_is_spelt_out, its_files_text_is_spelt_out, arguments_are_spelt_out);
    enrol!(
        suite,
        plain,
        a_folders_text_is_spelt_out,
        carets_stand_under_the_mistake,
        a_rust_error_prints_safely
    );
}

/// An escape sequence, a bell, the one-byte form of an escape sequence, and a right-to-left override.
const RAW: &str = "\x1b[31m\x07\u{9b}\u{202e}";
/// As the product prints that, and as TOML and JSON write it.
const SPELT: &str = r"\u001b[31m\u0007\u009b\u202e";
const DECAY: &str = "[system]\nrates = { x = '-x' }\n[solver]\nuntil = 1\n";

/// The text must be shown, since a message that drops it names nothing.
#[track_caller]
fn assert_spelt_out(outcome: &Outcome) {
    let printed = format!("{}{}", outcome.stdout, outcome.stderr);
    assert!(!printed.contains(|c: char| c == '\u{202e}' || c.is_control() && c != '\n'), "{printed:?}");
    assert!(printed.contains(r"\u009b\u202e"), "{printed}");
}

fn a_studys_text_is_spelt_out() {
    let name = SPELT.replace('[', "");
    for more in [
        format!("\"{name}\" = 1"),
        format!("[parameters]\n\"{name}\" = 1"),
        format!("[events.\"{name}\"]\nwhen = 'x > 1'"),
        format!("[ensemble]\ntable = \"{SPELT}.csv\""),
        format!("[[plot]]\nkind = 'path'\ny = 'x'\ntitle = '{RAW}'"),
        "[parameters]\nidle = 1 # \u{9b}\u{202e}".to_owned(),
    ] {
        for command in ["run", "derive", "replay"] {
            assert_spelt_out(&lagrangia(
                format!("{DECAY}{more}"),
                &[command, "study.toml", "--device", "cpu"],
            ));
        }
    }
}

fn its_files_text_is_spelt_out() {
    let run = ["run", "study.toml", "--device", "cpu"];
    let table = format!("{DECAY}[ensemble]\ntable = 'rows.csv'");
    assert_spelt_out(&among(&[("study.toml", table), ("rows.csv", format!("x,a{RAW}\n1,2\n"))], &run));
    let signal = format!("{DECAY}[signals.F]\nfile = 'rows.csv'");
    assert_spelt_out(&among(&[("study.toml", signal), ("rows.csv", format!("t,a{RAW}\n0,2\n1,2\n"))], &run));
    let arm = "[system]\nurdf = 'arm.urdf'\n[solver]\nuntil = 1".to_owned();
    let link = "<link name='a\u{9b}\u{202e}'/>";
    assert_spelt_out(&among(
        &[("study.toml", arm), ("arm.urdf", format!("<robot name='r'>{link}{link}</robot>"))],
        &run,
    ));
}

fn arguments_are_spelt_out() {
    let output = "out\u{9b}\u{202e}.csv";
    let setting = format!("solver.{RAW}=1");
    for arguments in [
        &["run", RAW][..],
        &["report", RAW],
        &["examples", RAW],
        &["bench", "--compare", RAW],
        &[RAW],
        &["run", "study.toml", "--shard", RAW],
        &["run", "study.toml", "--set", &setting],
        &["shader", "study.toml", "--unset", RAW],
        &["run", "study.toml", "--device", "cpu", "-o", output],
    ] {
        assert_spelt_out(&lagrangia(DECAY, arguments));
    }
}

fn a_folders_text_is_spelt_out() {
    let stored = lagrangia(DECAY, &["run", "study.toml", "--device", "cpu", "-o", "out/"]).ok();
    let mut manifest: serde_json::Value = serde_json::from_str(&stored.read("out/_manifest.json")).unwrap();
    manifest["warnings"] = [RAW].as_slice().into();
    std::fs::write(stored.folder.path().join("out/_manifest.json"), manifest.to_string()).unwrap();
    assert_spelt_out(&stored.then("report out/"));
}

fn carets_stand_under_the_mistake() {
    // The override takes six columns, each Chinese character two, and the tab one.
    let study = format!("plot = [{{ title = '\u{202e}角度',\tkind = 'x' }}]\r\n{DECAY}");
    let stderr = lagrangia(study, &["run", "study.toml"]).stderr;
    let lines: Vec<&str> = stderr.lines().collect();
    assert_eq!(lines[1], r"    plot = [{ title = '\u202e角度', kind = 'x' }]");
    assert_eq!(lines[2], format!("{}^^^", " ".repeat(43)));
}

fn a_rust_error_prints_safely() {
    let error = Study::open(RAW).err().unwrap().to_string();
    assert!(error.contains(SPELT) && !error.contains('\x1b'), "{error:?}");
}
