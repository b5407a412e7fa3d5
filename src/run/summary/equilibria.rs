//! What a summary says of equilibria.

use serde::Serialize;

use super::Summary;
use crate::report::Report;

#[derive(Serialize)]
pub struct EquilibriumSummary {
    /// In the order in which the table first has each kind.
    pub kinds: Vec<KindCount>,
    /// The parameter that they were followed along.
    pub followed: Option<String>,
    pub bifurcations: Vec<EquilibriumBifurcation>,
}

#[derive(Serialize)]
pub struct KindCount {
    pub kind: String,
    pub equilibria: usize,
    pub stable: usize,
}

#[derive(Serialize)]
pub struct EquilibriumBifurcation {
    pub kind: String,
    /// The followed parameter's value.
    pub at: f64,
    pub frequency: Option<f64>,
}

impl Summary {
    pub fn equilibria(&self) -> Option<EquilibriumSummary> {
        let table = self.provenance.finding(Report::EQUILIBRIA)?;
        let mut kinds: Vec<KindCount> = Vec::new();
        for (kind, stable) in table.words("kind").into_iter().zip(table.numbers("stable")) {
            let position = kinds.iter().position(|count| count.kind == kind).unwrap_or(kinds.len());
            if position == kinds.len() {
                kinds.push(KindCount { kind: kind.to_owned(), equilibria: 0, stable: 0 });
            }
            kinds[position].equilibria += 1;
            kinds[position].stable += usize::from(stable == 1.0);
        }
        let followed = self.equilibria_followed.clone();
        let mut bifurcations = Vec::new();
        if let (Some(table), Some(name)) =
            (self.provenance.finding(Report::EQUILIBRIUM_BIFURCATIONS), &followed)
        {
            let rows =
                table.words("kind").into_iter().zip(table.numbers(name)).zip(table.numbers("frequency"));
            for ((kind, at), frequency) in rows {
                let frequency = frequency.is_finite().then_some(frequency);
                bifurcations.push(EquilibriumBifurcation { kind: kind.to_owned(), at, frequency });
            }
        }
        Some(EquilibriumSummary { kinds, followed, bifurcations })
    }
}
