//! The kernel IR: what one trajectory does in one dispatch, for any back end and precision.
//! Nothing here knows any physics.

mod arrange;
mod build;
pub mod conversion;
pub mod elementary;
mod ir;
mod lifetimes;
mod pairing;
mod pressure;
pub mod random;
mod reroll;
mod series;
pub mod special;
mod term;

pub use arrange::arranged_for_shaders;
pub use build::{Builder, Var};
pub use ir::{
    Field, Function, FunctionId, Kernel, Layout, Limit, Op, Operator, Statement, Storage, Type, Value,
    VariableId,
};
pub use lifetimes::Lifetimes;
pub use term::Term;

#[cfg(test)]
mod tests;
