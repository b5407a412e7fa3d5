//! Expressions: text goes in, and a shared graph that can be differentiated, simplified,
//! evaluated and printed comes out. Nothing here knows any physics.

mod angles;
mod batch;
mod calculus;
mod cusps;
mod evaluate;
mod factor;
mod forms;
mod functions;
mod graph;
mod identities;
mod latex;
mod lex;
mod limits;
mod operator;
mod parse;
mod partials;
mod polynomial;
mod print;
mod range;
mod resolve;
mod shifts;
mod simplify;
mod spline;
mod stack;
mod staircase;
mod switch;
mod tail;
pub mod threefry;
mod ties;
mod zeros;

pub use angles::share_angles;
pub use batch::Batch;
pub use evaluate::{Evaluator, Jitter, rounding_bounds};
pub use graph::{Expr, ExprMap, ExprSet, Graph, Node};
pub use latex::{NameParts, greek_letter, latex_name, latex_text};
pub use lex::{TextError, Token, as_name, is_name, normalize, tokens};
pub use operator::{Binary, Unary};
pub use parse::{
    Counter, Equation, Relation, Relations, Syntax, parse, parse_counters, parse_equation, parse_family,
    parse_relations, parse_signature,
};
pub use partials::Partials;
pub use print::{Notation, Printer};
pub use resolve::{Function, Resolver, Scope, Typed, indexed_name, velocity_spelling};
pub use shifts::is_whole_periods;
pub use simplify::Simplifier;
pub use spline::Interpolation;
pub use stack::with_large_stack;
pub use staircase::{Piece, Smoothness, Staircase};
pub use switch::Branching;
pub use tail::{Series, Tail};

#[cfg(test)]
mod tests;
