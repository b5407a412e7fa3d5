use super::*;
use crate::formats::{Cells, FormatError, PendingFile, TableFormat};

/// The columns `x` and `k`.
fn read(text: &str) -> Result<Vec<Vec<f64>>, FormatError> {
    let sheet = Sheet::new(text, |name| name == "x" || name == "k");
    let position = |wanted: &str| sheet.header().iter().position(|name| name == wanted).expect(text);
    sheet.columns(&[position("x"), position("k")], None)
}

#[test]
fn dialects_read_alike() {
    for text in [
        "x,k\n0.5,1\n-1.25,4",
        "A title\n\nx;k;\n0,5;1;\n;;\n−1,25;4;\n",
        "# x k\n  0.5   1\n -1.25  4\n",
        "k|x\n1|0.5\n4|-1.25\n",
        "\"x\", \"k\"\n\"0.5\", \"1\"\n\"-1.25\", \"4\"\n",
        "x,note,k\n0.5,\"a, \"\"b\"\"\",1\n-1.25,5\" disk,4\n",
        "\"A title with one quote\nx,k\n0.5,1\n# and,\"a remark with one\n-1.25,4\n",
        "# at 20 \u{fffd}C\nx,k,unit\n0.5,1,\u{fffd}m\n-1.25,4,\u{fffd}m\n",
    ] {
        assert_eq!(read(text).unwrap(), [[0.5, -1.25], [1.0, 4.0]], "{text}");
    }
}

#[test]
fn a_quoted_cell_may_hold_line_ends() {
    for text in [
        "x,k,note\n0.5,1,\"two\n\n# lines\"\n-1.25,4,one\n",
        "i,x,k,note,a,b,c\n0,0.5,1,\"two\nlines\",7,8,9\n1,-1.25,4,one,7,8,9\n",
        "x,note,k\n0.5,\"two\nlines\",1\n-1.25,one,4\n",
        "note,x,k\none,0.5,1\n\"two\nlines\",-1.25,4",
    ] {
        assert_eq!(read(text).unwrap(), [[0.5, -1.25], [1.0, 4.0]], "{text}");
    }
}

#[test]
fn a_stray_quote_never_hides_a_row() {
    for text in [
        "x,k,note\n1,2,a\n3,4,\"open\n5,6,b\n",
        "x,k,note\n1,2,a\n3,4,\"\n5,6,\"\n7,8,b\n",
        "note,x,k\na,1,2\n\",3,4\n\",5,6\n",
        "name,x,k,note\nb,1,2,a\n\"c, d\",3,4,\"12 inch\ne,5,6,3\"\nf,7,8,z\n",
    ] {
        let error = read(text).unwrap_err();
        assert!(error.message.starts_with("row 3: a quote here"), "{text}: {}", error.message);
    }
}

#[test]
fn a_line_without_the_required_word_is_no_hidden_row() {
    let sheet = Sheet::new("k,status,note\n1.5,ok,\"serial\n12345\"\n2.5,ok,none\n", |name| name == "k");
    assert_eq!(sheet.columns(&[0], Some(1)).unwrap(), [[1.5, 2.5]]);
}

#[test]
fn a_first_row_with_replaced_bytes_is_no_header() {
    for first in ["0,\u{fffd} 50", "0,50,\u{fffd},\u{fffd}"] {
        let text = format!("{first}\n1,60\n2,70\n");
        assert!(Sheet::new(&text, |_| false).header().is_empty(), "{first}");
    }
}

#[test]
fn an_error_spans_the_first_bad_row() {
    // Far enough apart for different threads to read them.
    let good = "1,2\n".repeat(20_000);
    let text = format!("x,k\n{good}3,4\u{fffd}\n{good}5,\n");
    let error = read(&text).unwrap_err();
    assert_eq!(&text[error.span], "3,4\u{fffd}");
    assert!(error.message.starts_with("row 20002, column `k`: expected a number"), "{}", error.message);
}

#[test]
fn a_first_row_with_a_replaced_byte_is_not_taken_for_a_header() {
    let sheet = Sheet::new("\u{fffd}1,5\n2,6\n3,7\n", |_| false);
    assert!(sheet.columns(&[0, 1], None).unwrap_err().message.starts_with("row 1, column 1"));
}

#[test]
fn marks_that_could_group_thousands_are_refused() {
    assert!(read("x\tk\n1,250\t1\n").unwrap_err().message.contains("this comma could be"));
    assert!(read("x;k\n1.250;1\n").unwrap_err().message.contains("this point could be"));
    assert!(read("x;k\n0,5;1.250\n").unwrap_err().message.contains("both commas and points"));
    assert_eq!(read("x\tk\n1,250\t0,5\n").unwrap(), [[1.25], [0.5]]);
}

#[test]
fn each_kind_of_cell_is_written() {
    let block = [
        Cells::Whole(vec![0, -7, 9]),
        Cells::real(vec![0.1, f64::INFINITY, 1e-5]),
        Cells::Label(vec![1, 0, 1], vec![String::new(), "hit".to_owned()]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let header = ["n", "x", "event"].map(String::from);
    let mut writer = TableFormat::Csv.writer(PendingFile::create(&path).unwrap(), &header, &block).unwrap();
    writer.write(&block).unwrap();
    PendingFile::publish(vec![writer.finish("").unwrap()]).unwrap();
    assert_eq!(std::fs::read_to_string(path).unwrap(), "n,x,event\n0,0.1,hit\n-7,,\n9,0.00001,hit\n");
}

#[test]
fn a_table_in_memory_keeps_the_bytes_that_run_folders_know() {
    let bytes = reals_to_bytes(&["x", "k"].map(String::from), &[vec![1.0, 1e-5], vec![-0.25, 1e16]]);
    assert_eq!(bytes, b"x,k\n1.0,-0.25\n1e-5,1e16\n");
}
