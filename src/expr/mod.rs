//! Expressions: text goes in, and a shared graph that can be differentiated, simplified,
//! evaluated and printed comes out. Nothing here knows any physics.

mod angles;
mod calculus;
mod evaluate;
mod factor;
mod graph;
mod identities;
mod lex;
mod operator;
mod parse;
mod polynomial;
mod print;
mod range;
mod resolve;
mod simplify;

pub use angles::share_angles;
pub use evaluate::{Evaluator, rounding_bounds};
pub use graph::{Expr, ExprMap, ExprSet, Graph, Node};
pub use lex::{TextError, is_name, normalize};
pub use operator::{Binary, Unary};
pub use parse::{Syntax, parse};
pub use print::Printer;
pub use resolve::{Scope, Typed, nearest, resolve, velocity_spelling};
pub use simplify::Simplifier;

#[cfg(test)]
mod tests;
