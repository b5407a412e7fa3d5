//! A benchmark's results as text.

use std::path::PathBuf;

use crate::backend::DeviceKind;
use crate::bench::{Case, Results, Verdict};
use crate::error::{Error, Result};
use crate::text::{aligned, device, headed};

fn speed(case: &Case) -> String {
    match (case.verdict, case.fastest()) {
        (Verdict::Measured, Some(size)) => format!("{:.2e}", size.steps_per_second),
        (Verdict::Disagrees, _) => "DISAGREES".to_owned(),
        (Verdict::Skipped, _) => "skipped".to_owned(),
        _ => "FAILED".to_owned(),
    }
}

fn row(case: &Case) -> Vec<String> {
    let mut row: Vec<String> = case.work().map(String::from).into_iter().chain([speed(case)]).collect();
    let Some(size) = case.fastest() else { return row };
    let or_dash = |cell: Option<String>| cell.unwrap_or("-".to_owned());
    row.extend([
        format!("±{:.0}%", 50.0 * (size.spread[1] - size.spread[0]) / size.steps_per_second),
        size.trajectories.to_string(),
        or_dash(case.error.map(|error| format!("{error:.0e}"))),
        or_dash(size.share_of_peak.map(|share| format!("{:.0}%", 100.0 * share))),
    ]);
    row.extend(
        [case.compile_seconds, size.kernel_seconds, size.transfer_seconds, size.host_seconds]
            .map(|seconds| format!("{:.1}", 1e3 * seconds)),
    );
    row.extend(
        (case.device.kind == DeviceKind::Gpu)
            .then(|| or_dash(case.overtakes_cpu_at.map(|size| size.to_string()))),
    );
    row
}

/// Each case at its fastest size.
pub fn table(results: &Results) -> String {
    let of_device = |cases: &[Case]| {
        let heads = [
            "study",
            "method",
            "",
            "steps/s",
            "",
            "trajectories",
            "error",
            "of peak",
            "compile ms",
            "kernel ms",
            "transfer ms",
            "host ms",
            "beats cpu from",
        ];
        let heads = &heads[..heads.len() - usize::from(cases[0].device.kind != DeviceKind::Gpu)];
        let peaks = cases
            .chunk_by(|a, b| a.precision == b.precision)
            .filter_map(|cases| Some(format!("{:.3e} in {}", cases[0].peak_flops?, cases[0].precision)));
        let peaks = peaks
            .reduce(|a, b| format!("{a}, {b}"))
            .map_or(String::new(), |peaks| format!("measured peak, flops a second: {peaks}\n"));
        let reasons = cases
            .iter()
            .filter_map(|case| Some(format!("{}: {}\n", case.work().join(" "), case.reason.as_ref()?)));
        format!(
            "{}: {}\n{peaks}\n{}{}",
            cases[0].label,
            device(&cases[0].device),
            aligned(&headed(heads, cases.iter().map(row))),
            reasons.collect::<String>()
        )
    };
    results.cases.chunk_by(|a, b| a.label == b.label).map(of_device).collect::<Vec<_>>().join("\n")
}

/// A column for each device of each file, with its speed over the first column's.
pub fn comparison(paths: &[PathBuf]) -> Result<String> {
    let saved = paths.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>>>()?;
    if let Some(k) = saved.iter().position(|results| results.suite != saved[0].suite) {
        return Err(Error::Input(format!(
            "{} and {} are of different suites",
            paths[0].display(),
            paths[k].display()
        )));
    }
    let columns: Vec<(&PathBuf, &[Case])> = paths
        .iter()
        .zip(&saved)
        .flat_map(|(path, results)| {
            results.cases.chunk_by(|a, b| a.label == b.label).map(move |cases| (path, cases))
        })
        .collect();
    let key = columns
        .iter()
        .zip(1..)
        .map(|((path, cases), k)| format!("{k}: {}, {}\n", path.display(), device(&cases[0].device)));
    let mut rows = vec![
        ["steps a second", "", ""]
            .map(String::from)
            .into_iter()
            .chain((1..=columns.len()).map(|k| k.to_string()))
            .collect::<Vec<_>>(),
    ];
    for work in columns.iter().flat_map(|(_, cases)| *cases).map(Case::work) {
        let cases: Vec<Option<&Case>> =
            columns.iter().map(|(_, cases)| cases.iter().find(|case| case.work() == work)).collect();
        let cell = |(k, case): (usize, &Option<&Case>)| {
            let ratio = || {
                Some(
                    case.filter(|_| k > 0)?.fastest()?.steps_per_second
                        / cases[0]?.fastest()?.steps_per_second,
                )
            };
            case.map_or("-".to_owned(), speed)
                + &ratio().map_or(String::new(), |ratio| format!(" ({ratio:.2}×)"))
        };
        if rows.iter().all(|row| row[..3] != work) {
            rows.push(work.map(String::from).into_iter().chain(cases.iter().enumerate().map(cell)).collect());
        }
    }
    let unlike = paths.iter().zip(&saved).flat_map(|(path, results)| {
        saved[0]
            .changes(results)
            .into_iter()
            .map(move |change| format!("{} timed other work: {change}\n", path.display()))
    });
    Ok(format!("{}\n{}", key.chain(unlike).collect::<String>(), aligned(&rows)))
}
