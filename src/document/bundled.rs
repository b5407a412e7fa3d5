//! The studies in `examples/`, built into the binary.

use crate::hint::Hint;

macro_rules! bundled {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/", $name, ".toml")))),*]
    };
}

/// Each one's name and text. The first line is a comment that asks its question.
pub const BUNDLED: &[(&str, &str)] = bundled![
    "mass-spring",
    "pendulum",
    "double-pendulum",
    "two-link-arm",
    "lorenz",
    "bouncing-ball",
    "polar-particle",
    "spherical-pendulum",
    "bead-on-wire",
    "spinning-hoop",
    "shaken-pivot",
    "elastic-pendulum",
    "triple-pendulum",
    "chain",
    "heavy-top",
    "tumbling-body",
    "cart-pole",
    "cartesian-pendulum",
    "six-joint-arm",
    "seven-joint-arm",
    "pid-arm",
    "scara",
    "acrobot",
    "lyapunov-map",
    "butterfly",
    "poincare",
    "henon-heiles",
    "driven-pendulum",
    "duffing-hysteresis",
    "standard-map",
    "pendulum-doublings",
    "lorenz-orbits",
    "magnetic-pendulum",
    "coexisting-attractors",
    "kapitza",
    "fput",
    "oregonator",
    "flip-zooms",
    "four-energies",
    "doubling-exponent",
    "kapitza-theory",
    "arm-error",
    "doubling-spectra",
    "lorenz-cloud",
    "arm-sensitivity",
    "capsize",
    "stick-slip",
    "kramers",
    "stochastic-resonance",
    "grazing",
    "limp-arm"
];

/// What a bundled study asks.
pub fn question(text: &str) -> &str {
    text.lines().next().unwrap_or("").trim_start_matches("# ")
}

pub fn bundled(name: &str) -> Result<&'static str, Hint> {
    BUNDLED.iter().find(|(known, _)| *known == name).map(|(_, text)| *text).ok_or_else(|| {
        Hint::nearest(name, BUNDLED.iter().map(|(known, _)| known))
            .or("`lagrangia examples` lists the bundled studies")
    })
}
