//! The files of `[signals]`, as instruments and programs save them.

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::harness::{ALL, Outcome, among, assert_close, assert_refused};
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, on ALL, a_run_may_start_at_a_late_stamp);
    enrol!(
        suite,
        plain,
        the_time_is_found_by_its_name,
        no_column_is_mistaken_in_silence,
        a_split_stamp_is_added_up,
        an_origin_keeps_its_digits,
        instruments_files_are_read,
        a_short_row_shifts_no_value,
        what_is_skipped_is_named,
        late_stamps_keep_their_digits,
        gzip_is_unpacked_up_to_a_limit,
        an_earlier_folder_keeps_its_reading
    );
}

const STUDY: &str =
    "system.rates.y = 'F'\nsignals.F.file = 'log.csv'\nsolver = { until = 2, precision = 'f64' }";
/// The integral of the samples (0, 1), (0.5, 2.5) and (2, 1), which most files here hold.
const AREA: f64 = 3.5;

fn with_log(log: impl AsRef<[u8]>, settings: &[&str]) -> Outcome {
    let mut arguments = vec!["run", "study.toml", "-o", "out.csv", "--device", "cpu"];
    arguments.extend(settings.iter().flat_map(|setting| ["--set", setting]));
    among(&[("study.toml", STUDY.as_bytes()), ("log.csv", log.as_ref())], &arguments)
}

/// `warning` is empty if there must be none.
#[track_caller]
fn assert_read(log: &str, settings: &[&str], warning: &str) {
    let outcome = with_log(log, settings);
    let stderr = &outcome.stderr;
    assert!(outcome.status == 0 && (outcome.column("y")[0] - AREA).abs() < 1e-9, "{log}\n{stderr}");
    assert!(stderr.contains(warning) && stderr.contains("warning") != warning.is_empty(), "{log}\n{stderr}");
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn the_time_is_found_by_its_name() {
    let second = |names: &str| format!("{names},F\n0,0,1\n1,0.5,2.5\n2,2,1\n");
    for names in ["T,t", "t_amb,time", ",Zeit [s]", "Unnamed: 0,TIME"] {
        assert_read(&second(names), &[], "");
    }
    for name in [
        "Seconds",
        "Time (s)",
        "T [s]",
        "t/s",
        "time_s",
        "elapsedTime",
        "Elapsed Time (sec)",
        "sim_time",
        "Timestamp",
        "millis",
        "x (s)",
        "%time",
    ] {
        for first in ["Scan", "T", "t_amb", "t [°C]"] {
            assert_read(&second(&format!("{first},{name}")), &[], &format!("column 2, `{name}`, is taken"));
        }
    }
    assert_read(&second("Scan,T"), &[], "`T`, is taken for the time");
    assert_read(&second("Scan,Seconds"), &["signals.F.time=2"], "");
    assert_read("x,T,F\n0,0,1\n0.5,1,2.5\n2,2,1\n", &[], "column 1, `x`, is taken for the time");
    assert_read("x,rise time,F\n0,3,1\n0.5,3,2.5\n2,3,1\n", &[], "column 1, `x`, is taken");
    assert_read("Time,G,Time,F\n0,7,0,1\n1,7,0.5,2.5\n3,7,2,1\n", &[], "column 3, `Time`, is taken");
    assert_read("F,T\n1,0\n2.5,0.5\n1,2\n", &[], "`T`, is taken");
    assert_read(",F\n0.0,1\n0.5,2.5\n2.0,1\n", &[], "column 1 is taken");
    assert_read("time,Seconds,F\n9:00:00,0,1\n9:00:00,0.5,2.5\n9:00:02,2,1\n", &[], "`Seconds`, is taken");
    assert_read("n,x,F\n,s,N\n0,0,1\n1,0.5,2.5\n2,2,1\n", &[], "`x`, is taken");
    assert_refused(&with_log("Scan,Time,F\n0,9:00:00,1\n2,9:00:04,1\n", &[]), "times of day as seconds");
    assert_refused(&with_log("Scan,Seconds,F\n0,0,1\n1,0,2\n2,2,1\n", &[]), "times must increase");
}

fn no_column_is_mistaken_in_silence() {
    let second = |names: &str| format!("{names}\n0,0,1\n1,0.5,2.5\n2,2,1\n");
    for rival in ["Time", "Time (s)", "Seconds", "sim_time"] {
        assert_read(&second(&format!("{rival},t,F")), &[], &format!("though `{rival}` may be meant"));
    }
    assert_read(&second("X,t,F\ns,degC,N"), &[], "though `X` may be meant");
    assert_read(&second("n,t,F\n-,degC,N"), &[], "`t`, is taken for the time");
    for units in ["#,s,N", "# -, s, N", "count,[s],[N]", "number,clock,force\n-,s,N"] {
        assert_read(&second(&format!("Scan,X,F\n{units}")), &[], "`X`, is taken for the time");
    }
    assert_read(&second("T,t (s),F"), &["signals.F.time=t"], "");
    assert_read("t,f,F (N)\n0,50,1\n0.5,50,2.5\n2,50,1\n", &[], "");
    assert_read("t,F/N,f\n0,50,1\n0.5,50,2.5\n2,50,1\n", &[], "`f` is taken for `F`, and not `F/N`");
    let from_r = "\"t\" \"G\" \"H\"\n\"1\" 0 1 9\n\"2\" 0.5 2.5 9\n\"3\" 2 1 9\n";
    assert_read(from_r, &["signals.F.column=3"], "column 3 is `G`, since the rows' names count");
    assert_read(from_r, &["signals.F.column=G"], "");
    assert_read("t,1,2\n0,1,9\n0.5,2.5,9\n2,1,9\n", &["signals.F.column=2"], "not the one called `2`");

    assert_read("tag,t,F\na,0,1\n#2,0.5,2.5\na,2,1\n", &[], "");
    assert_read(
        "tag,t,F\na,0,1\nb,0.5,2.5\nc,2,1\nTotal,2.5,4.5\n",
        &[],
        "row 5: this is taken for a remark",
    );
    assert_refused(
        &with_log("t,F\n0,1\n1,1\nt,F,G\n0,1,1\n1,1,1\n2,1,1\n", &[]),
        "row 1: a table begins here",
    );
}

fn a_split_stamp_is_added_up() {
    let log = |names: &str, half: u64| {
        format!("{names},F\n1700000000,{half},1\n1700000001,0,2.5\n1700000002,{half},1\n")
    };
    let first = "signals.F.origin=first";
    let ros = log("header.stamp.sec,header.stamp.nanosec", 500_000_000);
    assert_read(&ros, &[first], "");
    assert_read(&ros, &["signals.F.origin=1700000000.5", "signals.F.time=header.stamp.sec"], "");
    assert_read(&log("header.stamp.secs,header.stamp.nsecs", 500_000_000), &[first], "");
    assert_read(&log("tv_sec,tv_usec", 500_000), &[first], "`tv_sec` and `tv_usec` are added up");
    assert_read("sec,nanosec,F\n0,0,1\n0,500000000,2.5\n2,0,1\n", &[], "are added up");
    // Each of these columns holds the whole time.
    assert_read("time_sec,time_usec,F\n0,0,1\n0.5,500000,2.5\n2,2000000,1\n", &[], "");
    assert_refused(&with_log("sec,nanosec,F\n0,0,1\n1,,2.5\n2,0,1\n", &[]), "row 3, column `nanosec`");
}

fn an_origin_keeps_its_digits() {
    let nanoseconds = "t,F\n1700000000123456789,1\n1700000000623456789,2.5\n1700000002123456789,1\n";
    let unit = "signals.F.time_unit=1e-9";
    for origin in ["1700000000123456789", "'1700000000123456789'", "1_700_000_000_123_456_789"] {
        assert_read(nanoseconds, &[&format!("signals.F.origin={origin}"), unit], "");
    }
    let seconds =
        |rest: &str| format!("t,F\n1700000000.1{rest},1\n1700000000.6{rest},2.5\n1700000002.1{rest},1\n");
    assert_read(&seconds("23456789"), &["signals.F.origin=1700000000.123456789"], "");
    assert_read(&seconds(""), &["signals.F.origin=1700000000.1"], "");
    let rounded =
        with_log(nanoseconds, &["signals.F.origin=1.700000000223456789e18", unit, "solver.until=1"]);
    assert!(rounded.stderr.contains("give all its digits as a string"), "{}", rounded.stderr);
    let unscaled = with_log(nanoseconds, &["signals.F.origin=first"]);
    assert!(unscaled.stderr.contains("state `time_unit = 1e-9`"), "{}", unscaled.stderr);

    let scene = with_log(nanoseconds, &["signals.F.origin=first", unit]);
    let run = format!("run study.toml --device cpu --set {unit} --set signals.F.origin=1700000000123456789");
    scene.then(&format!("{run} -o parts/")).ok();
    assert_close(&scene.then("report parts -o out.csv").ok().column("y"), &[AREA], 1e-9);
}

fn instruments_files_are_read() {
    let labview = "LabVIEW Measurement\t\nWriter_Version\t2\nTime\t10:04:31.5\n***End_of_Header***\t\n\t\n\
        Channels\t2\t\t\nSamples\t3\t3\t\nTime\t10:04:31.5\t10:04:31.5\t\nY_Unit_Label\tVolts\tVolts\t\n\
        X_Dimension\tTime\tTime\t\nX0\t0.0E+0\t0.0E+0\t\nDelta_X\t0.5\t0.5\t\n***End_of_Header***\t\t\t\n\
        X_Value\tF\tG\tComment\n0.0\t1\t7\tfirst\n0.5\t2.5\t7\n2.0\t1\t7\n";
    let tektronix =
        "Model,MSO54\nChannel,F\nSample Interval,5e-01\nRecord Length,3\nLabel,\nTIME,F\n0,1\n0.5,2.5\n2,1\n";
    let long_preamble = format!("{}t,F\n0,1\n0.5,2.5\n2,1\n", "Gain,1\n".repeat(300));
    for log in [
        labview,
        tektronix,
        &long_preamble,
        "\"Time\n(s)\",\"F\n(N)\"\n0,1\n0.5,2.5\n2,1\n",
        "t,F,note\n0,1,\"a; b\nc\"\n0.5,2.5,\"d; e\"\n2,1,\"f|g\"\n",
        "% Model: beam\n% t   F\n0   1\n0.5   2.5\n2   1\n",
        "Time (s)  F (N)\n0 1\n0.5 2.5\n2 1\n",
        "t,F\n-1,\n0,1\n0.5,2.5\n2,1\n3,\n,\n",
        "t,F\n-2,NaN\n-1\n0,1\n0.5,2.5\n2,1\n3,#N/A\n,4\n",
        "t,F\n0,1\n0.5,2.5\nt,F\n2,1\n",
    ] {
        assert_read(log, &[], "");
        assert_read(log, &["signals.F.column=2"], "");
    }
    assert_read("\"t\" \"F\"\n\"1\" 0 1\n\"2\" 0.5 2.5\n\"3\" 2 1\n", &[], "");
    assert_read("-1,\n0,1\n0.5,2.5\n2,1\n", &["signals.F.column=2"], "column 1 is taken");
    let keysight = "x-axis,1,2\nsecond,Volt,Volt\n-1,,\n+0.0E+00,1,7\n+500E-03,2.5,7\n+2.0E+00,1,7\n";
    assert_read(keysight, &["signals.F.column='1'"], "row of units");
    let campbell = "\"TOA5\",\"CR1000\",\"1234\"\n\"TIMESTAMP\",\"RECORD\",\"Seconds\",\"F\"\n\"TS\",\"RN\",\"s\",\"N\"\n\
        \"\",\"\",\"Smp\",\"Avg\"\n\"2024-05-01 09:00:00\",0,0,1\n\"2024-05-01 09:00:00.5\",1,0.5,2.5\n\
        \"2024-05-01 09:00:02\",2,2,1\n";
    assert_read(campbell, &[], "`Seconds`, is taken");
    let tds = "Record Length,3,,0,1,\nVertical Units,V,,0.5,2.5,\n,,,2,1,\n";
    assert_read(tds, &["signals.F.time=4", "signals.F.column=5"], "");
    // Rigol's first column counts samples, and its second row holds their rate.
    let rigol = "X,F,Start,Increment,\nSequence,Volt,0,1e-3\n0,1,\n1,2,\n2,1,\n";
    assert_refused(&with_log(rigol, &[]), "counts samples: for seconds, state `time_unit = 1e-3`");
    let early = "X,F,Start,Increment,\nSequence,Volt,-0.5,0.5\n0,9,\n1,1,\n2,2.5,\n5,1,\n";
    assert_refused(&with_log(early, &[]), "`time_unit = 5e-1` and `origin = 1`");
    assert_read(early, &["signals.F.time_unit=5e-1", "signals.F.origin=1"], "row of units");
    assert_refused(&with_log("t,F\n0,\n0.5,2.5\n2,1\n", &[]), "is recorded from t = 0.5 to 2");
    assert_refused(&with_log("t,F\n0,\n2,\n", &[]), "row 2, column `F`: the cell is empty");
    assert_refused(&with_log("PK\x03\x04", &[]), "it is a workbook");
}

fn a_short_row_shifts_no_value() {
    for (log, words) in [
        ("t,F,G\n0,1,7\n0.5,7\n2,1,7\n", "row 3, column `G`: it has 2 cells, but the header names 3"),
        ("t;F;G\n0;1;7\n0,5;2,5;7\n2;1", "row 4"),
        ("t,F,G,\n0,1,7,\n0.5,7,\n2,1,7,\n", "it has 3 cells, but most rows have 4"),
        ("t,F,G,note\n0,1,7,a\n0.5,7,b\n2,1,7,c\n", "it has 3 cells"),
        ("t,F,G\n0,7\n0.5,7\n2,1,7\n", "row 2"),
        ("0,1,7\n0.5,7\n2,1,7\n", "row 2, column 3: it has 2 cells, but most rows have 3"),
        ("0 1 7\n0.5 7\n2 1 7\n", "row 2"),
        ("0,1\n0.5,2,5\n2,1\n", "row 2, column 3: it has 3 cells"),
    ] {
        assert_refused(&with_log(log, &["signals.F.column=2"]), words);
    }
    assert_read("t,F,G\n0,1,7\n0.5,2.5,\n2,1,7\n", &[], "");
    assert_read("t,F,note\n0,1\n0.5,2.5,valve opened\n2,1\n", &[], "");
    assert_read("t,F,G\n0,1\n0.5,2.5\n2,1\n", &[], "the rows end before `G`");
}

fn what_is_skipped_is_named() {
    assert_read(
        "t,F\n0,1\n,\n0.5,2.5\n,\n2,1\n",
        &[],
        "row 3: this row is empty, and is skipped, with 1 more",
    );
    assert_read("t\tF\n0\t1\n\t\n0.5\t2.5\n2\t1\n", &[], "row 3: this row is empty");
    assert_read("Time,F\n(s),(N)\n\n0,1\n0.5,2.5\n2,1\n", &[], "row 2: this is taken for a row of units");
    assert_read(
        "t,F\n0,1\n0.5,2.5\n2,1\n\nStopped at:,12:00\nSamples:,3\n",
        &[],
        "the last 2 rows are taken",
    );
    for log in ["t,F\n0,1\n1,NaN\n2,1\n", "t,F\n0,1\nrestart\n2,1\n", "t,F\n0,1\n\"paused\n1,5\n2,1\n"] {
        assert_refused(&with_log(log, &[]), "row 3");
    }
}

fn late_stamps_keep_their_digits() {
    // A ramp of slope 1,000, whose samples f64 would misplace by up to 1% of their gap.
    let log = |stamp: &dyn Fn(u64) -> String| {
        (0..=100).fold("t,F\n".to_owned(), |log, k| format!("{log}{},{}\n", stamp(k), k as f64 / 100.0))
    };
    let seconds = log(&|k| format!("1700000000.{:09}", 123_456_789 + 10_000 * k));
    let nanoseconds = log(&|k| (1_700_000_000_123_456_789 + 10_000 * k).to_string());
    let slopes = ["measure.low={ min = \"F'\" }", "measure.high={ max = \"F'\" }"];
    let from_first = ["signals.F.origin=first", "solver.until=1e-3"];
    for (log, settings, area) in [
        (&seconds, &from_first[..], Some(5e-4)),
        (&nanoseconds, &[&from_first[..], &["signals.F.time_unit=1e-9"]].concat(), Some(5e-4)),
        (
            &seconds,
            &["signals.F.origin=1700000000", "solver.start=0.123456789", "solver.until=0.124456789"],
            Some(5e-4),
        ),
        (&seconds, &["solver.start=1700000000.1235", "solver.until=1700000000.1244"], None),
    ] {
        let outcome = with_log(log, &[settings, &slopes].concat()).ok();
        assert_close(&[outcome.column("low")[0] / 1e3, outcome.column("high")[0] / 1e3], &[1.0, 1.0], 1e-9);
        if let Some(area) = area {
            assert_close(&[outcome.column("y")[0] / area], &[1.0], 1e-9);
        }
    }
    let close = "t,F\n1700000000000000000,1\n1700000000000000001,3\n1700000000000000002,1\n";
    assert_refused(&with_log(close, &[]), "origin = \"first\"");
    assert_close(&with_log(close, &["signals.F.origin=first"]).ok().column("y"), &[4.0], 1e-9);
    // The clock starts with the file, and not with the column.
    let blank = "t,F\n7,\n8,1\n9,1\n";
    assert_refused(&with_log(blank, &["signals.F.origin=first"]), "is recorded from t = 1 to 2");
    assert_refused(&with_log("t,F\n0,1\n2,1\n", &["signals.F.time_unit=-1"]), "a positive number");
}

fn a_run_may_start_at_a_late_stamp(device: &str) {
    let values: Vec<f64> = (0..=100).map(|k| (1.1 * f64::from(k)).sin()).collect();
    let area = values.windows(2).map(|pair| 0.01 * (pair[0] + pair[1]) / 2.0).sum();
    for (point, zeros, unit) in [(".", "", 1.0), ("", "0000000", 1e-9)] {
        let stamp = |k: usize| format!("{}{point}{:02}{zeros}", 1_700_000_000 + k / 100, k % 100);
        let rows: Vec<String> = (0..=100).map(|k| format!("{},{}", stamp(k), values[k])).collect();
        let log = format!("stamp,F\n{}", rows.join("\n"));
        let solver = format!("solver = {{ start = {}, until = {} }}", stamp(0), stamp(100));
        let study = format!("system.rates.y = '{unit}*F'\nsignals.F.file = 'log.csv'\n{solver}");
        let arguments = ["run", "study.toml", "-o", "out.csv", "--device", device];
        let outcome = among(&[("study.toml", study), ("log.csv", log)], &arguments).ok();
        assert_close(&outcome.column("y"), &[area], 1e-10);
    }
}

fn gzip_is_unpacked_up_to_a_limit() {
    // A logger that appends to its file adds a member each time.
    let packed = [gzip(b"t,F\n0,1\n"), gzip(b"0.5,2.5\n2,1\n")].concat();
    assert_close(&with_log(&packed, &[]).ok().column("y"), &[AREA], 1e-9);
    assert_refused(&with_log(&packed[..packed.len() - 5], &[]), "damaged or cut short");
    assert_refused(&with_log(gzip(&[b'\n'; 1 << 20]).repeat(17), &[]), "unpacks to over 16 MB");
}

/// Its first part took `T` for the time, and read a row that is short of a cell.
fn an_earlier_folder_keeps_its_reading() {
    let study =
        "system.rates.y = 'k*F'\nparameters.k.values = [1, 2]\nsignals.F.file = 'log.csv'\nsolver.until = 2";
    let log = "T,t,F,G\n0,0,1,0\n1,0.5,5,\n2,1,3,0\n3,1.5,7,0\n4,2,9,0\n";
    let scene = among(&[("study.toml", study), ("log.csv", log)], &["--version"]);
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/folders/format-2-first-reading");
    copy_folder(&stored, &scene.folder.path().join("parts"));
    assert_close(&scene.then("report parts -o out.csv").ok().column("y"), &[7.0], 1e-5);

    let finish = "run study.toml --device cpu -o parts/ -o out.csv";
    let changed = scene.then(&format!("{finish} --set signals.F.time=2"));
    assert!(changed.status == 2 && changed.stderr.contains("signals.F.time was 1"), "{}", changed.stderr);
    for line in [finish.to_owned(), format!("{finish} --set signals.F.time=1")] {
        let finished = scene.then(&line).ok();
        assert_close(&finished.column("y"), &[7.0, 14.0], 1e-5);
        assert!(finished.stderr.contains("`signals.F.time`, which is column 1"), "{}", finished.stderr);
    }

    let anew = "run study.toml --device cpu -o new/";
    scene.then(&format!("{anew} --shard 0/2")).ok();
    assert_close(&scene.then(&format!("{anew} -o out.csv")).ok().column("y"), &[10.0, 20.0], 1e-5);
}

pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap() {
        let path = entry.unwrap().path();
        let copy = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy_folder(&path, &copy);
        } else {
            std::fs::copy(path, copy).unwrap();
        }
    }
}
