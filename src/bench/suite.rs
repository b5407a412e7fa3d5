//! The fixed suite. Changing it makes saved results incomparable, so it changes only with its number.

use crate::document::{Origin, Override};
use crate::error::Result;
use crate::precision::Precision;
use crate::study::Study;

pub const NUMBER: u32 = 1;

/// Each system's name, its study, and its fixed step.
const SYSTEMS: [(&str, &str, f64); 4] = [
    ("pendulum", include_str!("studies/pendulum.toml"), 0.01),
    ("double-pendulum", include_str!("studies/double-pendulum.toml"), 0.002),
    ("lorenz", include_str!("studies/lorenz.toml"), 0.001),
    ("six-joint-arm", include_str!("studies/six-joint-arm.toml"), 0.002),
];

/// Each system with fixed and with adaptive steps.
pub fn studies(precision: Precision) -> Result<Vec<Study>> {
    let mut studies = Vec::new();
    for (name, text, dt) in SYSTEMS {
        let fixed = vec!["solver.method=rk4".to_owned(), format!("solver.dt={dt}")];
        let adaptive = vec!["solver.method=tsit5".to_owned()];
        for mut settings in [fixed, adaptive] {
            settings.push(format!("solver.precision={}", precision.name()));
            let overrides: Vec<Override> = settings.into_iter().map(Override::Set).collect();
            let mut study = Study::read(&Origin::Text(text.to_owned()), &overrides, Default::default())?;
            std::sync::Arc::make_mut(&mut study.recipe).name = name.to_owned();
            studies.push(study);
        }
    }
    Ok(studies)
}
