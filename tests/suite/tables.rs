//! `ensemble.table`, as people save it.

use crate::harness::{Outcome, among, assert_close, assert_refused, run};
use crate::recordings::gzip;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(
        suite,
        plain,
        every_dialect_reads_alike,
        what_is_guessed_or_skipped_is_named,
        doubtful_cells_name_their_place,
        no_row_vanishes_or_appears,
        rows_combine_with_axes_and_samples,
        a_stray_byte_is_refused_only_where_it_matters,
        results_feed_back
    );
}

const STUDY: &str = "[system]\ncoordinates = ['x']\nlagrangian = \"x'^2/2 - k*x^2/2\"\n[parameters]\nk = 1\n[solver]\nuntil = 1\n";

fn with_table(table: &[u8], flags: &[&str]) -> Outcome {
    let arguments =
        ["run", "study.toml", "-o", "out.csv", "--device", "cpu", "--set", "ensemble.table=table.csv"];
    among(&[("study.toml", STUDY.as_bytes()), ("table.csv", table)], &[&arguments, flags].concat())
}

fn every_dialect_reads_alike() {
    let clean = with_table(b"x,k\n0.5,1\n-1.25,4\n", &[]).ok();
    assert_close(&clean.column("x"), &[0.5 * 1f64.cos(), -1.25 * 2f64.cos()], 1e-5);
    let utf16: Vec<u8> =
        "\u{feff}x\tk\r\n0,5\t1\r\n−1,25\t4\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        "sep=;\r\nStarts for x, and k;;\r\n;;\r\nx;k;\r\n0,5;1;\r\n;;\r\n-1,25;4;\r\n",
        "2026\nRun 3 of x\n\n  x     k\n  0.5   1\n -1.25  4",
        "x k\n0,5 1\n-1,25 4\n",
        ",k,x_start\n0,1,0.5\n1,4,-1.25\n",
        "Unnamed: 0, \"x\", \"k\"\r7, 5e-1, +1\r9, -1.25, 4.\r",
        "\"x\",\"k\"\n\"0,5\",\"1\"\n\"-1,25\",\"4\"\n",
        "# made with k = 1 and 4\n# x k\n0.5,1\n# the second\n-1.25,4\n",
        "# x, k\n0.5 1\n-1.25 4\n",
        "x,k\n0.5 1\n-1.25 4\n",
        "x,\tk\n0.5,\t1\n-1.25,\t4\n",
        "####\n# k,x\nx,k\n0.5,1\n#7,7\n# x,k\n-1.25,4\n",
        "t,x,other,x_start,xdot,status,k\n1,9,9,0.5,9,finished,1\n1,9,9,-1.25,9,stopped,4\n",
        ",x,,k\n,0.5,,1\n,-1.25,,4\n",
        "\"x\" \"k\"\n\"1\" 0.5 1\n\"2\" -1.25 4\n",
        "\"x\",\"k\"\n\"7\",0.5,1\n\"3\",-1.25,4\n",
        "\"x\"\t\"k\"\n\"soft one\"\t0,5\t1\n\"stiff one\"\t-1,25\t4\n",
        "\"\",\"x\",\"k\"\n\"1\",0.5,1\n\"2\",-1.25,4\n",
        "\"Starts\nof May\"\n\"x\n\",k\n0.5,1\n-1.25,4\n",
        "x k\n5.0D-01 1.0D+00\n-1.25D+00 4.0D+00\n",
        "x,k\n0.5,1\nx,k\n-1.25,4\n",
    ];
    let packed = gzip(b"x,k\n0.5,1\n-1.25,4\n");
    for table in texts.map(str::as_bytes).into_iter().chain([&utf16[..], &packed]) {
        let outcome = with_table(table, &["--threads", "2"]);
        assert!(
            outcome.status == 0 && outcome.read("out.csv") == clean.read("out.csv"),
            "{:?}: {}",
            String::from_utf8_lossy(table),
            outcome.stderr
        );
    }
    assert_close(
        &with_table(b"x\r\n0,5\r\n2\r\n-1,25\r\n", &[]).ok().column("x_start"),
        &[0.5, 2.0, -1.25],
        0.0,
    );
}

fn what_is_guessed_or_skipped_is_named() {
    let clean = with_table(b"x,k\n0.5,1\n-1.25,4\n", &[]).ok();
    for (table, words) in [
        ("x,k\nm,N/m\n0.5,1\n-1.25,4\n", "row 2: this is taken for a row of units"),
        ("x;k\n-;1/s\n0,5;1\n-1,25;4\n", "row 2: this is taken for a row of units"),
        ("x,k\n-,-\n0.5,1\n-1.25,4\n", "row 2: this is taken for a row of units"),
        ("x,Remarks,k\n0.5,checked,1\n-1.25,,4\n", "column 2, `Remarks`, holds no number, and is skipped"),
        ("x,k\n,\n0.5,1\n-1.25,4\n", "row 2: this row is empty"),
        ("x,k\n0.5,1\n\"\",\"\"\n-1.25,4\n", "row 3: this row is empty"),
        ("x,k\n0.5,1\n-1.25,4\n2 rows\n", "row 4: this is taken for a remark"),
        (" x | k\n---+---\n 0.5 | 1\n -1.25 | 4\n(2 rows)\n", "row 5: this is taken for a remark"),
        (
            "x k\n0.5 1\n-1.25 4\n\nSaved on 3 May, by Ann\n--------\n",
            "the last 2 rows are taken for remarks",
        ),
        ("x,k\n0.5,1\n-1.25,4\nTotal,5\n", "row 4: this is taken for a remark"),
        ("X,K\n0.5,1\n-1.25,4\n", "`X` is taken for `x`, `K` is taken for `k`"),
        ("Index,X Start [m],k (N/m)\n0,0.5,1\n1,-1.25,4\n", "is taken for `k`; no number is converted"),
        ("K,X_START,STATUS,T,X\n1,0.5,ok,1,9\n4,-1.25,ok,1,9\n", "`X_START` is taken for `x_start`"),
        ("x k\n1 0.5 1\n2 -1.25 4\n", "taken for a row's name"),
        ("      x  k\n0  0.50  1\n1 -1.25  4", "taken for a row's name"),
        ("x,k\nsoft,0.5,1\nstiff,-1.25,4\n", "taken for a row's name"),
    ] {
        let outcome = with_table(table.as_bytes(), &[]);
        assert!(outcome.status == 0 && outcome.stderr.contains(words), "{table}: {}", outcome.stderr);
        assert_eq!(outcome.read("out.csv"), clean.read("out.csv"), "{table}");
    }
    assert!(with_table(b"x\n1\n\n2\n", &[]).ok().stderr.contains("row 3: this row is empty"));
    for table in [
        "x\r\r\n1\r\r\n2\r\r\n",
        "x,k\n1,1\n\n2,1\n,\n,\n",
        "\"x\"\n\"7\" 1\n\"8\" 2\n",
        "\"x\"\n\"7\",1\n\"8\",2\n",
    ] {
        let outcome = with_table(table.as_bytes(), &[]).ok();
        assert_close(&outcome.column("x_start"), &[1.0, 2.0], 0.0);
        assert!(!outcome.stderr.contains("warning"), "{table}: {}", outcome.stderr);
    }
    let both_cases = ["--set", "parameters={ k = 1, kk = 1, KK = 1 }"];
    assert_refused(&with_table(b"Kk\n1\n", &both_cases), "`Kk`, is neither");
}

fn doubtful_cells_name_their_place() {
    for (table, words) in [
        ("x,k\n1,2\n,3\n", "row 3, column `x`: the cell is empty"),
        ("x,k\n1,2\n3\n", "row 3, column `k`: the cell is empty"),
        ("x,k\nm,2\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\nNA,NA\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\nk,x\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\n1,2\nNaN,NaN\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\n#DIV/0!,#DIV/0!\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\nl.5,4\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\n3;4\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,5,2\n2,5,3\n", "row 2, column 3: it has 3 cells"),
        ("k,status,t,x_start,x\n1,ok,1,2,3\n1,ok,2,3\n", "row 3, column `x`: it has 4 cells"),
        ("x\n０．５\n1\n", "row 2, column `x`: expected a number"),
        ("x,K\n1,two\n", "row 2, column `K`: expected a number"),
        ("x,k\n1,\"1,250.5\"\n", "separators of thousands"),
        ("X,x,k\n1,2,3\n", "column 1, `X`, is neither"),
        ("x,k\n1,nan\n", "row 2, column `k`: expected a number"),
        ("x,k\n0,5,1\n", "row 2, column 3: it has 3 cells"),
        ("x\tk\n1,250\t1\n", "row 2, column `x`: this comma could be"),
        ("x;k\n0,5;1\n1;1.250\n", "row 3, column `k`: the numbers have both"),
        ("x;k\n1;1.250\n2;950\n", "row 2, column `k`: this point could be"),
        ("x,k\n1,2\n#DIV/0!,4\n2,3\n", "row 3, column `x`: expected a number"),
        ("x;k\n1;2\n#NV;4\n", "row 3, column `x`: expected a number"),
        ("x\n1\n\"\"\n2\n", "row 3, column `x`: the cell is empty"),
        ("# x k\n1 2\n# k x\n3 4\n", "row 3"),
        ("x;k\n1,5;2\n3,5", "row 3, column `k`: the cell is empty"),
        ("x,k\n1,2\n3,4\n2 rows\n5,6\n", "row 4, column `x`: expected a number"),
        ("index,k,status,t\n0,1,finished,1\n,1,,1\n", "row 3, column `status`: the cell is empty"),
        ("x,kk\n1,2\n", "column 2, `kk`, is neither a parameter nor a start: did you mean `k`?"),
        ("x,x_start\n1,2\n", "give the same input"),
        ("1,2\n3,4\n", "needs a header"),
        ("x,k\n", "no rows"),
        ("", "needs a header"),
        ("PAR1 and no more", "damaged"),
    ] {
        assert_refused(&with_table(table.as_bytes(), &[]), words);
    }
    assert!(with_table(b"x,k,status\n1,2,ok\n", &[]).stderr.contains("`x` is skipped"));
    assert!(with_table(b",k\n0.5,2\n", &[]).stderr.contains("column 1 has no name"));
    assert!(with_table(b"k\n2\n", &["--set", "parameters.k=3"]).stderr.contains("has no effect"));
    let close_rows = b"x\n1\n1.00000001\n";
    assert!(
        with_table(close_rows, &["--precision", "f32"]).stderr.contains("rows 1 and 2 of the table differ")
    );
    assert!(with_table(close_rows, &[]).stdout.contains(": rows 1 and 2 of the table differ"));
}

fn no_row_vanishes_or_appears() {
    for (table, warning) in [
        ("run,k\nref,1\n#2,3\nlast,5\n", ""),
        ("run;k\n#1;1\n#2;3\n#3;5\n", ""),
        ("run k\n#1 1\nref 3\n#3 5\n", ""),
        ("colour,k\n#ff0000,1\n#00ff00,3\n#0000ff,5\n", ""),
        ("run,k\nref,1\n\"#b\",3\nlast,5\n", ""),
        ("run,k\na,1\n# b,2\nc,3\nd,5\n", "row 3: this row is marked as a remark"),
        (
            "x,k\n0,1\n#0,2\n0,3\n% 0,4\n0,5\n",
            "row 3: this row is marked as a remark, and is skipped, with 1",
        ),
        ("name,k\na,1\nb,3\nc,5\nTotal,9\n", "row 5: this is taken for a remark"),
        (",k\na,1\nb,3\nc,5\nGrand Total:,9\n", "row 5: this is taken for a remark"),
        ("k,note\n1,\n3,\n5,\n9,TOTAL\n", "row 5: this is taken for a remark"),
        ("name,k\na,1\nb,3\nc,5\nSum,9\nMean,3\nMin,1\nMax,5\n", "the last 4 rows are taken"),
        ("name,k\na,1\nb,3\nc,5\nSaved by Ann\n", "row 5: this is taken for a remark"),
        ("name,k\na,1\nb,3\nc,5\n# 3 cases\n", ""),
        ("name,k\na,1\nb,3\nc,5\nSaved on 3 May\n", "row 5: this is taken for a remark"),
        ("name,k\na,1\nb,3\nc,5\n3 rows\n", "row 5: this is taken for a remark"),
        ("name,k\n#1,1\n#2,3\n#3,5\n# end\n", ""),
        ("name,k\na,1\nb,3\nc,5\nTotal of all runs,9\n", "row 5: this is taken for a remark"),
        ("name,k\na,1\nb,3\ntotal failure,5\n", ""),
        ("Sweep of k\nRun number 3\nx,k\n0,1\n0,3\n0,5\n", ""),
        ("case,k\nmin,1\nmean,3\nmax,5\n", ""),
        ("case,k\nlow,1\nnominal,3\nmax,5\n", ""),
        ("k,status,t,event\n1,stopped,1,total\n3,finished,1,\n5,stopped,1,total\n", ""),
        ("7\n8\nx,k\n0,1\n0,3\n0,5\n", "row 1: the numbers above the header"),
        ("x,k\nplace,stiffness\nmm,kN/m\n0,1\n0,3\n0,5\n", "row 3: this is taken for a row of units"),
        ("x,k\n[furlong],[stone]\n0,1\n0,3\n0,5\n", "row 2: this is taken for a row of units"),
        ("k,xx\n1,\n3,\n5,\n", "column 2, `xx`, holds no number"),
        ("a,k,b\nu,1,\nv,3,\nw,5,\n", "column 1, `a`, and column 3, `b`, hold no number"),
    ] {
        let outcome = with_table(table.as_bytes(), &[]);
        let stderr = &outcome.stderr;
        assert!(outcome.status == 0 && stderr.contains(warning), "{table}: {stderr}");
        assert!(!warning.is_empty() || !stderr.contains(": row "), "{table}: {stderr}");
        assert_eq!(outcome.column("k"), [1.0, 3.0, 5.0], "{table}");
    }
    for (table, words) in [
        ("run,k\na,1\n#b,3\nc,5\n", "row 3: this may be a row or a remark"),
        ("run,k\na,1\n#2,ERR\nc,5\n", "row 3, column `k`: expected a number"),
        ("run,k\na,1\n#2,\nc,5\n", "row 3, column `k`: the cell is empty"),
        ("name,k\na,1\nb,3\nSubtotal,4\nc,5\n", "row 4: this row is labelled `Subtotal`"),
        ("name,k\nTotal,4\na,1\nb,3\n", "row 2: this row is labelled `Total`"),
        ("name k\na 1\nsum 1\nb 3\n", "row 3: this row is labelled `sum`"),
        ("k\n1\n3\n\nk,x\n5,6\n7,8\n", "row 1: a table begins here, and another at row 5"),
        ("k\nN/m\n0,5\n\nk;x\n5;6\n7;8\n", "row 1: a table begins here"),
        ("# k\n1\n# k x\n5 6\n7 8\n", "row 1: a table begins here"),
        ("name,k\na,1\nname,k,x\nb,5,6\n", "row 1: a table begins here"),
        ("x,k\npi,pi/2\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\nERR,ERR\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\n?,?\n1,2\n", "row 2, column `x`: expected a number"),
        ("x,k\ndefault,default\n1,2\n", "row 2: this row has neither numbers nor known units"),
        ("x,k\nm,N/m\nlow,low\n1,2\n", "row 3: this row has neither numbers nor known units"),
        ("x,k\n1,2\nERR,ERR\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\n?,?\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\nhigh,high\n", "row 3, column `x`: expected a number"),
        ("x,k\n1,2\nErr:502,\n", "row 3, column `x`: expected a number"),
        ("x,k,note\n1,2,a\n3,4,b\nx0,2\n", "row 4, column `x`: expected a number"),
        ("k\n1\n2\npi\n", "row 4, column `k`: expected a number"),
        ("x,k,note\n1,2,a\n3,4,\"c\n5,6,d\"\n", "if they are a note, join them into one line"),
    ] {
        assert_refused(&with_table(table.as_bytes(), &[]), words);
    }
}

fn rows_combine_with_axes_and_samples() {
    let flags = [
        "--set",
        "parameters.k={ values = [1, 4] }",
        "--set",
        "initial.x={ uniform = [0, 1] }",
        "--set",
        "ensemble.samples=2",
    ];
    let outcome = with_table(b"x'\n5\n6\n", &flags).ok();
    assert_close(&outcome.column("k"), &[1.0, 1.0, 1.0, 1.0, 4.0, 4.0, 4.0, 4.0], 0.0);
    assert_close(&outcome.column("x_dot_start"), &[5.0, 5.0, 6.0, 6.0, 5.0, 5.0, 6.0, 6.0], 0.0);
    assert_close(&outcome.column("sample"), &[0.0, 1.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0], 0.0);
}

fn a_stray_byte_is_refused_only_where_it_matters() {
    let with_signal = |signal: &[u8]| {
        let study = "system.rates.y = 'u'\nsignals.u.file = 'u.csv'\nsolver.until = 2";
        let arguments = ["run", "study.toml", "-o", "out.csv", "--device", "cpu"];
        among(&[("study.toml", study.as_bytes()), ("u.csv", signal)], &arguments)
    };
    let harmless = with_signal(b"# 20 \xb0C\ntime [\xb5s],u,note\n0,1,caf\xe9\n2,3,\n").ok();
    assert_close(&harmless.column("y"), &[4.0], 1e-5);
    assert!(harmless.stderr.contains("u.csv:1: a byte that is not UTF-8"));
    assert_close(&with_signal(b"t\xeate,u,Time\xa0(s)\n0,1,0\n9,3,2\n").ok().column("y"), &[4.0], 1e-5);

    let joint = b"system.joints = [{ name = '\xe9paule', mass = 1, center = [1, 0, 0] }]\nsolver.until = 1";
    let accented =
        "system.rates.x = 'é'\nparameters.'é' = 1\nsolver.until = 1\nensemble.table = 'results.csv'";
    let results = b"x_start,t,status,\xe9\n1,1,finished,2\n";
    for (outcome, place) in [
        (with_table(b"x,k\n1,\xa02\n", &[]), "row 2, column `k`: expected a number"),
        (with_table(b"x,k\xb0\n1,2\n", &[]), "column 2 cannot be read"),
        (with_table(b"t,k\xa0,x_start,status\n1,2,3,finished\n", &[]), "column 2 cannot be read"),
        (with_table(b"k,status,t,x_start\xa0\n1,finished,2,3\n", &[]), "column 4 cannot be read"),
        (
            among(
                &[("study.toml", accented.as_bytes()), ("results.csv", results)],
                &["derive", "study.toml"],
            ),
            "column 4 cannot be read",
        ),
        (among(&[("arm.toml", &joint[..])], &["derive", "arm.toml"]), "name: this name cannot be read"),
    ] {
        assert_refused(&outcome, place);
        assert_refused(&outcome, "save the file as UTF-8");
    }
}

fn results_feed_back() {
    let first = run(
        STUDY,
        "cpu",
        &[
            "parameters.k={ from = 1, to = 2, points = 7 }",
            "initial.x='1/k'",
            "events.zero.crossing='x - 0.4'",
        ],
    );
    first.then("run study.toml --device cpu -o first.parquet --set ensemble.table=out.csv --set events.zero.crossing=x-0.4").ok();
    let again = first.then("run study.toml --device cpu -o again.csv --set ensemble.table=first.parquet --set events.zero.crossing=x-0.4").ok();
    assert_eq!(again.read("again.csv"), first.read("out.csv"));
}
