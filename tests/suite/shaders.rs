//! Generated WGSL is valid, translates for every API, and matches its snapshots. No adapter is needed.

use lagrangia::internals::{BUNDLED, support_shaders};
use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ShaderStage};

use crate::harness::lagrangia;
use crate::{Suite, enrol};

pub fn enrol(suite: &mut Suite) {
    enrol!(suite, plain, bundled_studies_translate_for_every_api, names_stay_names, snapshots_are_fresh);
    enrol!(suite, plain, support_shaders_translate_for_every_api, large_functions_are_called_once);
}

fn shader(study: &str, arguments: &[&str]) -> String {
    lagrangia(study, &[&["shader"], arguments].concat()).ok().stdout
}

/// An empty text is valid WGSL, so this also requires a compute entry point.
fn parse(source: &str) -> Module {
    let module = naga::front::wgsl::parse_str(source)
        .unwrap_or_else(|error| panic!("{}", error.emit_to_string(source)));
    assert!(module.entry_points.iter().any(|entry| entry.stage == ShaderStage::Compute), "{source}");
    module
}

fn translate_for_vulkan(module: &Module, capabilities: Capabilities) -> ModuleInfo {
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(module).unwrap();
    let words = spv::write_vec(module, &info, &Default::default(), None).unwrap();
    assert!(!words.is_empty());
    info
}

fn translate_for_every_api(module: &Module) {
    let info = translate_for_vulkan(module, Capabilities::empty());

    let options = msl::Options { lang_version: (2, 1), ..Default::default() };
    let (metal, _) = msl::write_string(module, &info, &options, &Default::default()).unwrap();
    assert!(metal.contains("kernel void"));

    let mut dx12 = String::new();
    hlsl::Writer::new(&mut dx12, &Default::default(), &Default::default())
        .write(module, &info, None)
        .unwrap();
    assert!(dx12.contains("numthreads"));
}

fn bundled_studies_translate_for_every_api() {
    for (name, text) in BUNDLED {
        for (precision, real) in [("f32", "f32"), ("f32x2", "vec2f"), ("f64", "f64")] {
            let mut arguments = vec![name, "--precision", precision, "--device", "cpu"];
            if text.contains("rtol") {
                arguments.extend(["--unset", "solver.rtol"]);
            }
            let source = shader("", &arguments);
            assert!(source.contains(&format!("alias real = {real};")), "{name} is not in {precision}");
            let module = parse(&source);
            if precision == "f64" {
                // Only Vulkan offers f64.
                translate_for_vulkan(&module, Capabilities::FLOAT64);
            } else {
                translate_for_every_api(&module);
            }
        }
    }
}

fn support_shaders_translate_for_every_api() {
    let sources = support_shaders();
    assert!(!sources.is_empty());
    for source in sources {
        translate_for_every_api(&parse(&source));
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
    translate_for_every_api(&parse(&shader(&study, &["study.toml"])));
}

/// Compilers inline every call, and FXC's time grows with the square of the result.
fn large_functions_are_called_once() {
    let source = shader("", &["seven-joint-arm"]);
    for call in ["= accelerations(", "= watch("] {
        assert_eq!(source.matches(call).count(), 1, "{call}");
    }
}

fn snapshots_are_fresh() {
    for name in ["double-pendulum", "pendulum"] {
        let path = format!("{}/shaders/generated/{name}.wgsl", env!("CARGO_MANIFEST_DIR"));
        let source = shader("", &[name]);
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            std::fs::write(&path, &source).unwrap();
        }
        let snapshot = std::fs::read_to_string(&path).unwrap();
        assert!(snapshot == source, "{path} is stale: run `UPDATE_SNAPSHOTS=1 cargo test`");
    }
}
