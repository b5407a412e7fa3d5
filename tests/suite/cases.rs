//! The studies in `tests/cases`. Beside each, a JSON file gives the runs to make, the values to
//! expect or the words of the refusal, and where those values come from.

use std::path::Path;

use serde_json::Value;

use crate::Suite;
use crate::harness::{derived, lagrangia};

pub fn enrol(suite: &mut Suite) {
    let list = |folder: &Path| std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut paths: Vec<_> = list(&folder)
        .flat_map(|group| list(&group))
        .filter(|path| path.extension().unwrap() == "json")
        .collect();
    paths.sort();
    for path in paths {
        let case: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        for run in case["runs"].as_array().unwrap() {
            let flags: Vec<String> = serde_json::from_value(run["args"].clone()).unwrap();
            let name = format!(
                "case {} {}",
                path.strip_prefix(&folder).unwrap().with_extension("").display(),
                flags.join(" ")
            );
            let (study, case, tolerance) =
                (path.with_extension("toml"), case.clone(), run["tolerance"].as_f64().unwrap());
            suite.add(name.trim_end().to_owned(), flags.iter().any(|flag| flag == "gpu"), move || {
                judge(&study, &case, &flags, tolerance)
            });
        }
    }
}

fn judge(study: &Path, case: &Value, flags: &[String], tolerance: f64) {
    if let Some(wanted) = case["expect"].get("derive") {
        return compare("derive", &derived(&std::fs::read_to_string(study).unwrap(), &[]), wanted, tolerance);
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
        return words.iter().for_each(|word| assert!(message.contains(word.as_str().unwrap()), "{message}"));
    }
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    for (output, wanted) in case["expect"].as_object().unwrap() {
        let got = match output.as_str() {
            "summary" => outcome.summary(),
            "rows" => serde_json::to_value(outcome.table("out.csv")).unwrap(),
            other => serde_json::to_value(outcome.table(&format!("out.{other}.csv"))).unwrap(),
        };
        compare(output, &got, wanted, tolerance);
    }
}

fn compare(output: &str, got: &Value, wanted: &Value, tolerance: f64) {
    for (key, want) in wanted.as_object().unwrap() {
        let got = key.split('.').fold(got, |value, part| &value[part]);
        assert!(matches(got, want, tolerance), "{output}.{key}: got {got}, expected {want}");
    }
}

fn matches(got: &Value, want: &Value, tolerance: f64) -> bool {
    let number = got.as_f64().or_else(|| got.as_str()?.parse().ok()).unwrap_or(f64::NAN);
    match want {
        Value::Array(wanted) => got.as_array().is_some_and(|got| {
            got.len() == wanted.len() && got.iter().zip(wanted).all(|(g, w)| matches(g, w, tolerance))
        }),
        Value::Null => got == "",
        Value::Number(wanted) => {
            wanted.as_f64().is_some_and(|wanted| (number - wanted).abs() <= tolerance * wanted.abs().max(1.0))
        }
        Value::Object(rule) => match rule.get("one_of") {
            Some(choices) => choices.as_array().unwrap().contains(got),
            None => (rule["between"][0].as_f64().unwrap()..=rule["between"][1].as_f64().unwrap())
                .contains(&number),
        },
        _ => want == "*" || got == want,
    }
}
