//! The derivation of a system that is stated as a Hamiltonian, or as its equations of motion.

use serde_json::{Map, Value, json};

use super::formulas::{Tidier, mode_names, shown_system};
use super::outline::{Line, Section, Side, defined, first_order_and_modes, listed};
use crate::expr::{Expr, Graph, Notation, Printer};
use crate::mechanics::{Formulation, Hamiltonian, System, TypedEquations};
use crate::problem::Problem;

/// The formulas that such a derivation shows.
pub struct Stated {
    system: System,
    hamiltonian: Option<Expr>,
    /// The two sides of each of Hamilton's equations, or of the typed ones.
    equations: Vec<[Expr; 2]>,
    /// Each acceleration's symbol and value, where no equation holds another's.
    solved: Vec<[Expr; 2]>,
    mass: Vec<Vec<Expr>>,
    forces: Vec<Expr>,
    /// These three hold for the values that the study gives its fixed parameters.
    cyclic: Vec<usize>,
    conserved_momenta: Vec<usize>,
    conserves_energy: bool,
}

impl Stated {
    /// `None` for a system with a Lagrangian.
    pub fn new(problem: &Problem) -> Option<Self> {
        let g = &*problem.graph;
        let system = shown_system(problem);
        match &system.formulation {
            Formulation::Lagrangian => None,
            Formulation::Hamiltonian(hamiltonian) => {
                Some(Self::of_hamiltonian(problem, &system, hamiltonian))
            }
            Formulation::Equations(typed) => Some(Self::of_equations(g, &system, typed)),
        }
    }

    fn of_hamiltonian(problem: &Problem, system: &System, hamiltonian: &Hamiltonian) -> Self {
        let g = &*problem.graph;
        let folded = system.with(g, &problem.ensemble.fixed);
        let mut tidier = Tidier::new(g, &system.state.moving());
        let mut equations = Vec::new();
        for (&state, &rate) in hamiltonian.coordinates.iter().chain(&hamiltonian.momenta).zip(&system.rates) {
            equations.push([g.symbol(&(g.name(state).unwrap_or_default() + "'")), tidier.one(rate)]);
        }
        let is_kicked = problem.ode.is_kicked();
        Self {
            system: system.clone(),
            hamiltonian: Some(hamiltonian.value),
            equations,
            solved: Vec::new(),
            mass: Vec::new(),
            forces: tidier.all(&hamiltonian.forces),
            cyclic: folded.cyclic(g),
            conserved_momenta: if is_kicked { Vec::new() } else { folded.conserved_momenta(g) },
            conserves_energy: !is_kicked && folded.conserves_energy(g),
        }
    }

    fn of_equations(g: &Graph, system: &System, typed: &TypedEquations) -> Self {
        let mut tidier = Tidier::new(g, &system.state.moving());
        let zero = g.number(0.0);
        let mut solved = Vec::new();
        if typed.mass.iter().all(|row| row.iter().filter(|&&entry| entry != zero).count() == 1) {
            solved.extend(
                typed.accelerations.iter().zip(&system.forces).map(|(&a, &value)| [a, tidier.one(value)]),
            );
        }
        let mut tidy_entry = |&entry: &Expr| if entry == zero { zero } else { tidier.one(entry) };
        let mass = typed.mass.iter().map(|row| row.iter().map(&mut tidy_entry).collect()).collect();
        Self {
            system: system.clone(),
            hamiltonian: None,
            equations: typed.sides.clone(),
            solved,
            mass,
            forces: tidier.all(&typed.force),
            cyclic: Vec::new(),
            conserved_momenta: Vec::new(),
            conserves_energy: false,
        }
    }

    pub fn sections(&self, problem: &Problem) -> Vec<Section> {
        let names = self.system.state.names(&problem.graph);
        let n = self.forces.len();
        let lines = |equations: &[[Expr; 2]]| -> Vec<Line> {
            let line =
                |&[left, right]: &[Expr; 2]| Line::Equation(None, Side::Formula(left), Side::Formula(right));
            equations.iter().map(line).collect()
        };
        let mut facts =
            vec![format!("Coordinates: {}", names[..n].join(", ")), format!("Degrees of freedom: {n}")];
        let mut sections = Vec::new();
        if let Some(hamiltonian) = self.hamiltonian {
            let mut conserved: Vec<String> =
                self.conserved_momenta.iter().map(|&k| names[n + k].clone()).collect();
            conserved.splice(..0, self.conserves_energy.then(|| "H".to_owned()));
            let verdict = match self.conserves_energy {
                true if problem.has_impacts() => "conserved between impacts",
                true => "conserved",
                false => "not conserved",
            };
            facts.insert(1, format!("Momenta: {}", names[n..2 * n].join(", ")));
            facts.push(format!("Cyclic coordinates: {}", listed(&names, &self.cyclic)));
            facts.push(format!("Energy is {verdict}"));
            facts.push(format!(
                "Constants of the motion: {}",
                listed(&conserved, &Vec::from_iter(0..conserved.len()))
            ));
            sections.push(("Hamiltonian", vec![defined("H", hamiltonian)]));
            sections.push(("Hamilton's equations", lines(&self.equations)));
        } else {
            let label = |text: &str, latex: &str| Side::Label(text.to_owned(), latex.to_owned());
            let column = self.forces.iter().map(|&force| vec![force]).collect();
            let matrices = vec![
                Line::Equation(None, label("M q''", "M \\ddot{q}"), label("Q", "Q")),
                Line::Matrix { name: "M", rows: self.mass.clone(), is_symmetric: false },
                Line::Matrix { name: "Q", rows: column, is_symmetric: false },
            ];
            sections.push(("Equations of motion", lines(&self.equations)));
            sections.push(("Accelerations", lines(&self.solved)));
            sections.push(("Matrix form", matrices));
        }
        sections.insert(0, ("System", facts.into_iter().map(Line::Note).collect()));
        sections.extend(first_order_and_modes(problem));
        sections
    }

    pub fn document(&self, problem: &Problem) -> Value {
        let g = &*problem.graph;
        let system = &self.system;
        let names = system.state.names(g);
        let n = self.forces.len();
        let rates = &system.rates[2 * n - 2 * system.state.coordinates.len()..];
        let mut roots = [&self.equations.concat(), &self.mass.concat(), &self.forces, rates].concat();
        roots.extend(self.hamiltonian);
        let printer = Printer::new(g, &roots, Notation::Text);
        let texts = |parts: &[Expr]| parts.iter().map(|&e| printer.text(e)).collect::<Vec<_>>();
        let chosen = |positions: &[usize]| positions.iter().map(|&k| &names[k]).collect::<Vec<_>>();
        let point = problem.at_start(0);
        let values = |parts: &[Expr]| {
            g.values_at(parts, |symbol| point[&symbol]).iter().map(|x| x + 0.0).collect::<Vec<_>>()
        };
        let mut document = json!({
            "coordinates": names[..n],
            "degrees_of_freedom": n,
            "equations": self.equations.iter().map(|sides| texts(sides).join(" = ")).collect::<Vec<_>>(),
            "forces": texts(&self.forces),
            "modes": mode_names(problem),
            "rates": names[2 * n..].iter().cloned().zip(texts(rates).into_iter().map(Value::from)).collect::<Map<_, _>>(),
            "intermediates": printer.intermediates.iter().map(|(name, text)| (name.clone(), json!(text))).collect::<Map<_, _>>(),
            "at_start": { "forces": values(&self.forces) },
        });
        if let Some(hamiltonian) = self.hamiltonian {
            document["hamiltonian"] = json!(printer.text(hamiltonian));
            document["momenta"] = json!(names[n..2 * n]);
            document["cyclic"] = json!(chosen(&self.cyclic));
            document["conserved_momenta"] = json!(chosen(&self.conserved_momenta));
            document["conserves_energy"] = json!(self.conserves_energy);
            let at_start = &mut document["at_start"];
            at_start["energy"] = json!(values(&[hamiltonian])[0]);
            at_start["momenta"] = json!(values(system.conjugates()));
            at_start["velocities"] = json!(values(&system.rates[..n]));
            at_start["momentum_rates"] = json!(values(&system.rates[n..2 * n]));
        } else {
            document["mass_matrix"] = json!(self.mass.iter().map(|row| texts(row)).collect::<Vec<_>>());
            let at_start = &mut document["at_start"];
            at_start["mass_matrix"] = json!(values(&self.mass.concat()).chunks(n).collect::<Vec<_>>());
            at_start["accelerations"] = json!(values(&system.forces));
        }
        document
    }
}
