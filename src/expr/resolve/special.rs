//! The calls that are no plain operators: Bessel functions, and signals as tables.

use super::Resolver;
use crate::expr::functions::BuiltIn;
use crate::expr::parse::Syntax;
use crate::expr::{Expr, TextError, Unary};

/// A kernel's recurrences are written out, and in f32 their values must stay in range.
const MAX_BESSEL_ORDER: f64 = 100.0;

impl Resolver<'_> {
    /// `besselj(n, x)`
    pub(super) fn bessel(&self, arguments: &[Syntax]) -> Result<Expr, TextError> {
        let g = self.graph;
        let order = self.scope.known_value(self.number(&arguments[0])?);
        let Some(order) = order.filter(|order| order.fract() == 0.0 && order.abs() <= MAX_BESSEL_ORDER)
        else {
            let why = format!(
                "the order of `besselj` is a fixed whole number from -{MAX_BESSEL_ORDER} to {MAX_BESSEL_ORDER}"
            );
            return Err(TextError::new(&arguments[0].span, why));
        };
        let value = g.unary(Unary::Bessel(order.abs() as u16), self.number(&arguments[1])?);
        Ok(if order % 2.0 == -1.0 { g.neg(value) } else { value })
    }

    /// Whether a call reads a signal's table. A signal may share its name with a built-in function, which then keeps the
    /// calls that fit it. Only the error functions give way.
    pub(super) fn names_table(&self, name: &str, arguments: &[Syntax]) -> bool {
        self.scope.has_table(name)
            && match BuiltIn::named(name) {
                None => self.scope.provides(name).is_none() || arguments.len() == 1,
                Some(BuiltIn::Unary(Unary::Erf | Unary::Erfc)) => true,
                Some(function) => arguments.len() == 1 && function.arguments().0 > 1,
            }
    }
}
