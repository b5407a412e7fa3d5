//! What cannot stand beside `hamiltonian` or `equations`, each of which states the whole motion.

use crate::document::Item;
use crate::error::Result;

/// Each such key, with the other keys of `[system]` that go with it.
const WHOLE: [(&str, &[&str]); 2] = [
    ("hamiltonian", &["use", "coordinates", "momenta", "forces", "rates", "modes"]),
    ("equations", &["use", "coordinates", "rates", "modes"]),
];

fn remedy(whole: &str, other: &str) -> &'static str {
    match (whole, other) {
        (_, "constraints") => "use independent coordinates and an event for an impact, or give a Lagrangian",
        (_, "temperature") => "write the thermal force with white noise from [noise]",
        ("hamiltonian", "dissipation") => "put friction in `forces`",
        ("hamiltonian", "controller") => "write the feedback in `forces`",
        ("hamiltonian", "potential" | "kinetic") => "add it to the Hamiltonian",
        ("equations", "forces" | "dissipation" | "controller") => "write the force in its equation",
        _ => "state the system in one way",
    }
}

/// `table` is the `[system]` of the study `root`.
pub fn refuse_mixtures(root: &Item, table: &Item) -> Result<()> {
    for (whole, companions) in WHOLE {
        let Some(item) = table.get(whole) else { continue };
        let is_foreign = |other: &&Item| other.name != whole && !companions.contains(&other.name.as_str());
        if let Some(other) = table.entries()?.iter().find(is_foreign).or(root.get("controller")) {
            let name = &other.name;
            return Err(
                other.key_error(format!("`{name}` cannot stand beside `{whole}`: {}", remedy(whole, name)))
            );
        }
        if table.list("coordinates").is_empty() {
            return Err(item.error("this needs `coordinates`, as in coordinates = [\"x\"]"));
        }
    }
    match table.get("momenta") {
        Some(item) if table.get("hamiltonian").is_none() => {
            Err(item.key_error("`momenta` go with `hamiltonian`; a Lagrangian's are `momentum(x)`"))
        }
        _ => Ok(()),
    }
}
