//! A reader for each section of a study. A reader takes a [`Scope`](super::scope::Scope) and items, and returns
//! values. It knows nothing of the stages, which call it.

pub mod attractors;
pub mod batches;
pub mod carry;
pub mod chaos;
pub mod column_formulas;
pub mod controller;
mod distributions;
pub mod ensemble;
pub mod equilibria;
pub mod events;
pub mod fit;
pub mod impulses;
pub mod inputs;
pub mod laws;
pub mod manifolds;
pub mod map;
pub mod measures;
pub mod noise;
pub mod orbits;
pub mod output;
pub mod plots;
pub mod rare;
pub mod recordings;
pub mod sensitivity;
pub mod sheet;
pub mod signals;
pub mod solver;
pub mod starts;
pub mod system;
pub mod table;
pub mod tangents;
pub mod time_column;
pub mod timed_file;
