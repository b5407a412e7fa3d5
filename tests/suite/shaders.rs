//! Generated WGSL is valid, translates for every API, and matches its snapshots. No adapter is needed.

use lagrangia::internals::{BUNDLED, support_shaders};
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use crate::harness::lagrangia;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, bundled_studies_translate_for_every_api, names_stay_names, snapshots_are_fresh);
    enrol!(suite, plain, large_functions_are_called_once);
}

fn translate(source: &str, is_f64: bool) {
    let module = naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    let capabilities = if is_f64 { Capabilities::FLOAT64 } else { Capabilities::empty() };
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module).unwrap();
    assert!(!spv::write_vec(&module, &info, &Default::default(), None).unwrap().is_empty());
    if !is_f64 {
        let options = msl::Options { lang_version: (2, 1), ..Default::default() };
        assert!(
            msl::write_string(&module, &info, &options, &Default::default())
                .unwrap()
                .0
                .contains("kernel void")
        );
        let mut text = String::new();
        hlsl::Writer::new(&mut text, &Default::default(), &Default::default())
            .write(&module, &info, None)
            .unwrap();
        assert!(text.contains("numthreads"));
    }
}

fn bundled_studies_translate_for_every_api() {
    for source in support_shaders() {
        translate(&source, false);
    }
    for (name, text) in BUNDLED {
        for precision in ["f32", "f32x2", "f64"] {
            let mut arguments = vec!["shader", name, "--precision", precision, "--device", "cpu"];
            if text.contains("rtol") {
                arguments.extend(["--unset", "solver.rtol"]);
            }
            translate(&lagrangia("", &arguments).stdout, precision == "f64");
        }
    }
}

fn names_stay_names() {
    let names = [
        "select",
        "fma",
        "lane",
        "real",
        "dispatch",
        "sin_cos",
        "v1",
        "i",
        "_",
        "__x",
        "ω",
        "running",
        "Accelerations",
    ];
    let parameters: String = names.iter().map(|name| format!("'{name}' = {{ values = [1, 2] }}\n")).collect();
    let study = format!(
        "[system]\ncoordinates = ['fn']\nlagrangian = \"fn'^2 + cos(fn)*({})\"\n[parameters]\n{parameters}[solver]\nuntil = 1",
        names.join(" + fn*")
    );
    translate(&lagrangia(study, &["shader", "study.toml"]).stdout, false);
}

/// Compilers inline every call, and FXC's time grows with the square of the result.
fn large_functions_are_called_once() {
    let source = lagrangia("", &["shader", "seven-joint-arm"]).stdout;
    for call in ["= accelerations(", "= watch("] {
        assert_eq!(source.matches(call).count(), 1, "{call}");
    }
}

fn snapshots_are_fresh() {
    for name in ["double-pendulum", "pendulum"] {
        let (path, source) = (
            format!("{}/shaders/generated/{name}.wgsl", env!("CARGO_MANIFEST_DIR")),
            lagrangia("", &["shader", name]).stdout,
        );
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &source).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == source,
            "{path} is stale: run `UPDATE_SNAPSHOTS=1 cargo test`"
        );
    }
}
