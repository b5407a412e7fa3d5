//! The studies in `tests/cases`. Beside each, a JSON file gives the runs to make, the values to
//! expect or the words of the refusal, and where those values come from.

use std::path::Path;

use serde_json::{Map, Value};

use crate::Suite;
use crate::harness::{derived, lagrangia, number};

pub fn enrol(suite: &mut Suite) {
    let list = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    // A study that has lost its JSON file must not be passed over.
    let mut studies: Vec<_> = list(&folder)
        .flat_map(|group| list(&group))
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml" || extension == "json"))
        .map(|path| path.with_extension("toml"))
        .collect();
    studies.sort();
    studies.dedup();
    for study in studies {
        let name = study.strip_prefix(&folder).unwrap().with_extension("").display().to_string();
        let json = std::fs::read(study.with_extension("json")).expect(&name);
        let case: Value = serde_json::from_slice(&json).expect(&name);
        let runs = case["runs"].as_array().unwrap();
        assert!(!runs.is_empty(), "{name} has no runs");
        for run in runs {
            let flags: Vec<String> = serde_json::from_value(run["args"].clone()).unwrap();
            let title = format!("case {name} {}", flags.join(" ")).trim_end().to_owned();
            let needs_adapter = flags.iter().any(|flag| flag == "gpu");
            let tolerance = number(&run["tolerance"]);
            let study = study.clone();
            let case = case.clone();
            suite.add(title, needs_adapter, move || judge(&study, &case, &flags, tolerance));
        }
    }
}

/// The entries of an object of expectations. With none, a case would pass whatever the product did.
fn expectations(object: &Value) -> &Map<String, Value> {
    object.as_object().filter(|entries| !entries.is_empty()).expect("the case expects nothing")
}

fn judge(study: &Path, case: &Value, flags: &[String], tolerance: f64) {
    if let Some(wanted) = case["expect"].get("derive") {
        assert_eq!(expectations(&case["expect"]).len(), 1, "a case of `derive` makes no run");
        let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
        let document = derived(&std::fs::read_to_string(study).unwrap(), &flags);
        return compare("derive", &document, wanted, tolerance);
    }
    let mut arguments = vec!["run", study.to_str().unwrap(), "-o", "out.json"];
    if case["expect"].get("rows").is_some() || case["expect"].get("summary").is_none() {
        arguments.extend(["-o", "out.csv"]);
    }
    arguments.extend(flags.iter().map(String::as_str));
    let outcome = lagrangia("", &arguments);
    if let Some(words) = case["refused"].as_array() {
        assert_eq!((outcome.status, outcome.files()), (2, vec![]), "{}", outcome.stderr);
        let message = outcome.stderr.replace(study.to_str().unwrap(), "");
        assert!(!words.is_empty(), "the case expects no words");
        for word in words {
            assert!(message.contains(word.as_str().unwrap()), "{message}");
        }
        return;
    }
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    for (output, wanted) in expectations(&case["expect"]) {
        let got = match output.as_str() {
            "summary" => outcome.summary(),
            "rows" => serde_json::to_value(outcome.table("out.csv")).unwrap(),
            other => serde_json::to_value(outcome.table(&format!("out.{other}.csv"))).unwrap(),
        };
        compare(output, &got, wanted, tolerance);
    }
}

fn compare(output: &str, got: &Value, wanted: &Value, tolerance: f64) {
    for (key, want) in expectations(wanted) {
        let got = key.split('.').try_fold(got, |value, part| value.get(part));
        let got = got.unwrap_or_else(|| panic!("{output} has no {key}"));
        assert!(matches(got, want, tolerance), "{output}.{key}: got {got}, expected {want}");
    }
}

/// Null stands for itself or an empty cell, and "*" for any cell. A number's tolerance is relative above 1.
fn matches(got: &Value, want: &Value, tolerance: f64) -> bool {
    let number = got.as_f64().or_else(|| got.as_str()?.parse().ok()).unwrap_or(f64::NAN);
    match want {
        Value::Array(wanted) => got.as_array().is_some_and(|got| {
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(g, w)| matches(g, w, tolerance))
        }),
        Value::Null => got == "" || got.is_null(),
        Value::Number(wanted) => {
            wanted.as_f64().is_some_and(|wanted| (number - wanted).abs() <= tolerance * wanted.abs().max(1.0))
        }
        Value::Object(rule) if rule.contains_key("has") => got.as_array().is_some_and(|got| {
            let is_there = |want: &Value| got.iter().any(|g| matches(g, want, tolerance));
            rule["has"].as_array().unwrap().iter().all(is_there)
                && rule.get("all").is_none_or(|all| got.iter().all(|g| matches(g, all, tolerance)))
        }),
        Value::Object(rule) if rule.contains_key("all") => got
            .as_array()
            .is_some_and(|got| !got.is_empty() && got.iter().all(|g| matches(g, &rule["all"], tolerance))),
        Value::Object(rule) if rule.contains_key("count") => {
            got.as_array().is_some_and(|got| rule["count"] == got.len())
        }
        Value::Object(rule) if rule.contains_key("says") => {
            got.to_string().contains(rule["says"].as_str().unwrap())
        }
        Value::Object(rule) => match rule.get("one_of") {
            Some(choices) => choices.as_array().unwrap().contains(got),
            None => (rule["between"][0].as_f64().unwrap()..=rule["between"][1].as_f64().unwrap())
                .contains(&number),
        },
        _ if want == "*" => !got.is_null(),
        _ => got == want,
    }
}
