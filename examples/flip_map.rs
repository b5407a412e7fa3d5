//! How long until either arm of a double pendulum flips? Draws the answer in `flip-map.png`.
//!
//! `cargo run --release --example flip_map`

use lagrangia::{Options, Study, Value};

fn main() -> lagrangia::Result<()> {
    let bob = |x: &str, y: &str| Value::table().with("mass", 1).with("position", [x, y]);
    let study = Study::builder()
        .coordinates(["a", "b"])
        .set("system.particles", [bob("sin(a)", "-cos(a)"), bob("sin(a) + sin(b)", "-cos(a) - cos(b)")])
        .set("system.gravity", [0.0, -9.81])
        .initial("a", Value::grid(-3.1, 3.1, 256))
        .initial("b", Value::grid(-3.1, 3.1, 256))
        .until(10)
        .event("flip", Value::table().with("when", "abs(a) > pi or abs(b) > pi").with("stop", true))
        .plot(Value::table().with("kind", "map").with("color", "flip_time").with("log", true))
        .build()?;

    let solution = study.run(&Options::default())?;
    let soonest = solution.ends().numbers("flip_time")?.iter().copied().fold(f64::NAN, f64::min);
    println!("{}\nThe soonest flip is at t = {soonest:.3}.", solution.summary());
    solution.save("flip-map.png").map(drop)
}
