"""SymPy expressions as a study's text."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from ._assumptions import Promises, facts_of
from ._errors import InputError

_SAME = (
    "sin cos tan sec cot asin acos atan atan2 asec acsc acot sinh cosh tanh asinh acosh atanh asech acsch "
    "acoth sinc exp log sign floor erf erfc besselj"
).split()
_FUNCTIONS = {getattr(sympy, name): name for name in _SAME} | {
    sympy.csc: "cosec",
    sympy.Abs: "abs",
    sympy.ceiling: "ceil",
    sympy.Mod: "mod",
    sympy.Min: "min",
    sympy.Max: "max",
}
_JOINERS = {sympy.And: " and ", sympy.Or: " or ", sympy.Add: " + "}
_IN_OTHER_TERMS: dict[type, Callable[..., Any]] = {
    sympy.sech: lambda x: 1 / sympy.cosh(x),
    sympy.csch: lambda x: 1 / sympy.sinh(x),
    sympy.coth: lambda x: 1 / sympy.tanh(x),
    sympy.frac: lambda x: x - sympy.floor(x),
    sympy.Heaviside: lambda x, at_zero: sympy.Piecewise((1, x > 0), (0, x < 0), (at_zero, True)),
    sympy.KroneckerDelta: lambda i, j: sympy.Piecewise((1, sympy.Eq(i, j)), (0, True)),
    sympy.SingularityFunction: lambda x, a, n: sympy.Piecewise(((x - a) ** n, x >= a), (0, True)),
    sympy.UnevaluatedExpr: lambda x: x,
    sympy.Xor: lambda *conditions: sympy.Xor(*conditions).to_nnf(),
    sympy.ITE: lambda condition, then, otherwise: (condition & then) | (~condition & otherwise),
    sympy.Contains: lambda x, where: where.as_relational(x),
    sympy.Implies: lambda premise, conclusion: ~premise | conclusion,
}
# Of a real number.
_PARTS: dict[type, Callable[..., Any]] = {
    sympy.re: lambda x: x,
    sympy.im: lambda x: sympy.S.Zero,
    sympy.conjugate: lambda x: x,
    sympy.arg: lambda x: sympy.Piecewise((sympy.pi, x < 0), (0, True)),
}
_PARTLY_COMPLEX = [getattr(sympy, name) for name in "log asin acos asec acsc acosh atanh acoth asech".split()]
# What can hold one value for a while, though its arguments move.
_STEPS = (sympy.floor, sympy.ceiling, sympy.sign, sympy.Heaviside, sympy.Piecewise, sympy.Min, sympy.Max)
# The most terms of a sum with those inside it, as for one that is typed.
_MAX_TERMS = 10_000

# For each of the study's own functions, its key and its value in `define` if they are at hand.
Functions = Mapping[str, tuple[Any, Any] | None]


def _is_time(term: Any) -> bool:
    return bool(term.is_Symbol) and str(term) == "t"


def _is_real(term: Any) -> bool:
    """For all real values of its symbols. A root or a logarithm of a real number may be complex."""
    roots = (power for power in term.atoms(sympy.Pow) if not power.exp.is_integer)
    has_root = any(not (root.base.is_nonnegative or isinstance(root.base, sympy.Abs)) for root in roots)
    return not has_root and not term.has(sympy.I, *_PARTLY_COMPLEX)


def _over_the_reals(term: Any) -> Any:
    """Unless a symbol is declared real, SymPy writes the slope of `Abs(x)` with `re(x)` and `im(x)`."""
    if not term.has(*_PARTS) and not any(map(_is_slope_of_sign, term.atoms(sympy.Derivative))):
        return term
    arguments = [_over_the_reals(argument) for argument in term.args]
    if type(term) in _PARTS and _is_real(arguments[0]):
        return _PARTS[type(term)](arguments[0])
    elif _is_slope_of_sign(term):
        u = _over_the_reals(term.expr.args[0])
        first, *rest = term.variables
        slope = 2 * sympy.DiracDelta(u) * _over_the_reals(u.diff(first))
        return _over_the_reals(slope.diff(*rest)) if rest else slope
    elif isinstance(term, sympy.Derivative):
        return arguments[0].diff(*term.variable_count)
    elif isinstance(term, sympy.Subs):
        return sympy.Subs(*arguments).doit(deep=False)
    return term.func(*arguments)


def _is_slope_of_sign(term: Any) -> bool:
    """By time, it is the engine's to take."""
    is_slope = isinstance(term, sympy.Derivative) and isinstance(term.expr, sympy.sign)
    return is_slope and not any(map(_is_time, term.variables))


def _has_idle_impulse(factors: Any) -> bool:
    """Whether a product holds `u**n * DiracDelta(u)`, which is zero. Slopes of `sign` do."""
    powers = [factor.as_base_exp() for factor in factors]
    for impulse in factors:
        if isinstance(impulse, sympy.DiracDelta):
            u, order = (*impulse.args, sympy.S.Zero)[:2]
            zeros = (u, -u, sympy.Abs(u))
            exponent = sympy.Add(*(n for base, n in powers if base in zeros))
            # Another divisor could vanish there too.
            divisors = [base for base, n in powers if n.is_negative and base not in zeros]
            if (exponent - order).is_positive and not any(base.has(*u.free_symbols) for base in divisors):
                return True
    return False


def _is_proved(facts: Mapping[str, bool], definition: tuple[Any, Any] | None) -> bool:
    """Whether SymPy can tell that a function keeps these assumptions for all real arguments."""
    if definition is None or not isinstance(definition[1], sympy.Expr):
        return False
    key, value = definition
    if isinstance(key, str):
        arguments = set(re.findall(r"\w+", key.partition("(")[2]))
    else:
        arguments = {str(argument) for argument in key.args}
    free = [symbol for symbol in value.free_symbols if str(symbol) in arguments or not symbol.is_real]
    known = facts_of(value.subs({symbol: sympy.Dummy(real=True) for symbol in free}))
    return facts.items() <= known.items()


class _Printer:
    """Knows every kind of term that it prints. SymPy's own would write Euler's number as a user's `E`."""

    def __init__(
        self, place: str, symbols: dict[str, Any], functions: Functions, moving: Collection[str]
    ) -> None:
        self.place, self.symbols, self.functions, self.moving = place, symbols, functions, moving
        self.promises: Promises = {}
        # The name for the variable of each enclosing sum or substitution.
        self.bound: dict[Any, str] = {}
        self.dummies = 0
        # How many times the enclosing sums write out the present term.
        self.repeats = 1

    def refuse(self, term: Any, why: str) -> InputError:
        return InputError(f"`{self.place}` holds {term}, {why}")

    def spelling(self, term: Any) -> str:
        # LaTeX names, such as \theta_{1}, are common.
        name = re.sub(r"[\\{}]", "", term.name)
        if not name.isidentifier() or name == "pi":
            raise self.refuse(term, "whose name a study cannot use")
        return name

    def promise(self, name: str, term: Any) -> None:
        facts = self.promises.setdefault(name, {})
        for fact, holds in facts_of(term).items():
            if facts.setdefault(fact, holds) != holds:
                raise self.refuse(term, f"twice, and only one of those symbols is {fact}")

    def name(self, term: Any) -> str:
        name = self.spelling(term)
        known = self.symbols.setdefault(name, term)
        is_dummy = sympy.Dummy in (type(known), type(term))
        if known.name != term.name or known.is_Symbol != term.is_Symbol or (is_dummy and known != term):
            raise self.refuse(term, f"and {known} would have the same name")
        self.promise(name, term)
        return name

    def member(self, term: Any) -> str:
        """`m[1]` is the name `m1`."""
        family = self.spelling(term.base)
        if all(index.is_Integer and index >= 0 for index in term.indices):
            name = family + "_".join(map(str, term.indices))
            self.symbols.setdefault(name, term)
            self.promise(name, term)
            return name
        self.promise(f"{family}[]", term)
        return f"{family}[{', '.join(map(self.text, term.indices))}]"

    def dummy(self) -> str:
        self.dummies += 1
        return f"_dummy{self.dummies}"

    def within(self, names: dict[Any, str], term: Any) -> str:
        outer = self.bound
        self.bound = outer | names
        text = self.text(term)
        self.bound = outer
        return text

    def operand(self, term: Any) -> str:
        text = self.text(term)
        is_call = isinstance(term, sympy.Function) and type(term) not in _IN_OTHER_TERMS
        return text if is_call or re.fullmatch(r"[\w.']+", text) else f"({text})"

    def call(self, name: str, arguments: Any) -> str:
        return f"{name}({', '.join(map(self.text, arguments))})"

    def built_in(self, name: str) -> str:
        """A function of the study's own would take the plain name."""
        if name in self.functions or name in self.moving:
            return f"builtin.{name}"
        self.promises.setdefault(f"{name}()", {})
        return name

    def product(self, factors: Any) -> str:
        if _has_idle_impulse(factors):
            return "0"
        for k, factor in enumerate(factors):
            if factor.is_Add and factor.has(sympy.DiracDelta):
                others = sympy.Mul(*factors[:k], *factors[k + 1 :])
                return self.operand(sympy.Add(*(others * part for part in factor.args)))
        is_divisor = [factor.is_Pow and factor.exp.is_Number and factor.exp < 0 for factor in factors]
        above = [self.operand(f) for f, divides in zip(factors, is_divisor, strict=True) if not divides]
        below = [self.operand(1 / f) for f, divides in zip(factors, is_divisor, strict=True) if divides]
        return "/".join(["*".join(above) or "1", *below])

    def applied(self, term: Any) -> str:
        is_of_time = len(term.args) == 1 and _is_time(term.args[0]) and term.args[0] not in self.bound
        if self.place.startswith(("system.coordinates", "system.momenta")) and not is_of_time:
            raise self.refuse(term, "but time must be the symbol `t`")
        name = self.spelling(term)
        if is_of_time and name not in self.functions:
            self.promise("t", term.args[0])
            return self.name(term)
        self.require_kept_promise(term)
        return self.call(name, term.args)

    def require_kept_promise(self, function: Any) -> None:
        facts = facts_of(function)
        is_key = self.place == "define"
        if facts and not is_key and not _is_proved(facts, self.functions.get(self.spelling(function))):
            fact, holds = next(iter(facts.items()))
            raise self.refuse(
                function,
                f"which is declared {fact if holds else f'not {fact}'}. SymPy simplifies on that promise, "
                "and cannot prove it from the definition: declare the function `real=True` alone",
            )

    def derivative(self, term: Any) -> str:
        if not all(count.is_Integer for _, count in term.variable_count):
            raise self.refuse(term, "whose order is not a number")
        partial = [by for by in term.variables if not _is_time(by) or by in self.bound]
        primes = "'" * (len(term.variables) - len(partial))
        if not partial:
            return self.operand(term.expr) + primes
        elif isinstance(term.expr, AppliedUndef) and all(by in term.expr.args for by in partial):
            return self.partial_derivative(term.expr, partial) + primes
        elif (evaluated := term.doit()) != term:
            return self.operand(_over_the_reals(evaluated))
        raise self.refuse(term, "which a study cannot express")

    def partial_derivative(self, function: Any, variables: list[Any]) -> str:
        """Of a function that the study defines, by some of its arguments."""
        name = self.spelling(function)
        if name in self.symbols and isinstance(self.symbols[name], AppliedUndef):
            # The arguments may be SymPy's own dummies, which mean nothing to the user.
            raise self.refuse(
                f"a derivative of `{name}` at another argument than `t`",
                f"but `{name}` is a function of time alone: define it with another symbol, as `{name}(u)`",
            )
        self.require_kept_promise(function)
        dummies = {variable: self.dummy() for variable in dict.fromkeys(variables)}
        text = f"{name}({', '.join(dummies.get(each) or self.text(each) for each in function.args)})"
        for variable in variables:
            text = f"{self.built_in('diff')}({text}, {dummies[variable]})"
        for variable, dummy in dummies.items():
            text = f"{self.built_in('Subs')}({text}, {dummy}, {self.text(variable)})"
        return text

    def substitution(self, term: Any) -> str:
        # A time derivative of `x(t)` is not one of a name that is put in its place.
        if not all(variable.is_Symbol for variable in term.variables):
            if (evaluated := term.doit()) == term:
                raise self.refuse(term, "which a study cannot express")
            return self.operand(evaluated)
        dummies = {variable: self.dummy() for variable in term.variables}
        text = self.within(dummies, term.expr)
        for dummy, value in zip(dummies.values(), term.point, strict=True):
            text = f"{self.built_in('Subs')}({text}, {dummy}, {self.text(value)})"
        return text

    def series(self, term: Any) -> str:
        """SymPy counts a range that runs backwards against the total (Karr's convention)."""
        *inner, (counter, first, last) = term.limits
        body = term.func(term.function, *inner) if inner else term.function
        is_sum = isinstance(term, sympy.Sum)
        word, joiner, inverse = ("sum", " + ", " - ") if is_sum else ("product", "*", "/")
        if first.is_infinite or last.is_infinite:
            raise self.refuse(term, "which has no end: cut it short, or call `.doit()` for a closed form")
        elif first.is_Integer and last.is_Integer and 0 <= last - first < _MAX_TERMS // self.repeats:
            # Written out, a term may use what only SymPy can evaluate, such as a factorial of the counter.
            counts = range(first, last + 1)
            self.repeats *= len(counts)
            terms = [self.operand(body.subs(counter, k)) for k in counts]
            self.repeats //= len(counts)
            return joiner.join(terms)
        dummy = self.dummy()
        text = self.within({counter: dummy}, body)
        low, high = self.operand(first), self.operand(last)
        forwards = f"{word}({text} for {dummy} in {low}..{high})"
        if (last - first + 1).is_nonnegative:
            return forwards
        return f"{forwards}{inverse}{word}({text} for {dummy} in ({high} + 1)..({low} - 1))"

    def relation(self, term: Any) -> str:
        infinite = [side for side in term.args if side in (sympy.oo, -sympy.oo)]
        if len(infinite) == 1:
            # `integrate` writes `k < oo` of a symbol that is not declared finite.
            return self.text(term.func(*(side if side in infinite else 0 for side in term.args)))
        left, right = self.text(term.lhs), self.text(term.rhs)
        if term.rel_op == "==":
            return f"{left} <= {right} and {left} >= {right}"
        elif term.rel_op == "!=":
            return f"{left} < {right} or {left} > {right}"
        return f"{left} {term.rel_op} {right}"

    def text(self, term: Any) -> str:
        kind = type(term)
        if term is sympy.pi:
            return "pi"
        elif term in (sympy.true, sympy.false) and not term.is_Number:
            return "1 > 0" if term else "0 > 1"
        elif term.is_Rational:
            return str(term)
        elif term.is_Float or term.is_NumberSymbol:
            return repr(float(term))
        elif term in self.bound:
            return self.bound[term]
        elif kind is sympy.Indexed:
            return self.member(term)
        elif term.is_Symbol:
            return self.name(term)
        elif isinstance(term, AppliedUndef):
            return self.applied(term)
        elif kind is sympy.Derivative:
            return self.derivative(term)
        elif kind is sympy.Subs:
            return self.substitution(term)
        elif kind in (sympy.Sum, sympy.Product):
            return self.series(term)
        elif kind in _JOINERS:
            return _JOINERS[kind].join(map(self.text if term.is_Add else self.operand, term.args))
        elif term.is_Mul or (term.is_Pow and term.exp.is_Number and term.exp < 0):
            return self.product(term.args if term.is_Mul else [term])
        elif term.is_Pow and term.exp is sympy.S.Half:
            return self.call(self.built_in("sqrt"), [term.base])
        elif term.is_Pow:
            return f"{self.operand(term.base)}^{self.operand(term.exp)}"
        elif kind in _FUNCTIONS:
            return self.call(self.built_in(_FUNCTIONS[kind]), term.args)
        elif kind is sympy.DiracDelta or (
            kind is sympy.SingularityFunction and not term.args[2].is_nonnegative
        ):
            raise self.refuse(term, "which is an impulse: leave it as `Derivative(step, t)`, or use an event")
        elif kind is sympy.Contains and not isinstance(term.args[1], sympy.Interval):
            raise self.refuse(term, "which a study cannot express")
        elif kind in _IN_OTHER_TERMS:
            return self.text(_IN_OTHER_TERMS[kind](*term.args))
        elif kind is sympy.Not:
            return f"not {self.operand(term.args[0])}"
        elif term.is_Relational:
            return self.relation(term)
        elif kind is sympy.Piecewise:
            *cases, (otherwise, condition) = term.args
            if condition is not sympy.true:
                raise self.refuse(term, "which needs a last case whose condition is True")
            opened = "".join(f"if({self.text(when)}, {self.text(value)}, " for value, when in cases)
            return opened + self.text(otherwise) + ")" * len(cases)
        elif kind is sympy.Integral:
            raise self.refuse(term, "which a study cannot express: call `.doit()` for a closed form")
        raise self.refuse(term, "which a study cannot express")

    def is_instant(self, equation: Any) -> bool:
        """Whether an equation's sides move past each other without a pause."""
        names = (re.sub(r"[\\{}]", "", str(symbol)) for symbol in equation.free_symbols)
        return not equation.has(*_STEPS) and any(name == "t" or name in self.moving for name in names)

    def whole(self, term: Any) -> str:
        """An equation means what its place needs. As a condition it is 1 or 0."""
        is_factor = self.place.endswith((".restitution", ".friction", ".slip"))
        if self.place.startswith("system.constraints") and not is_factor:
            if term.is_Relational and not isinstance(term, sympy.Eq):
                return f"{self.text(term.lhs)} {term.rel_op} {self.text(term.rhs)}"
            # SymPy's mechanics writes a constraint as what must vanish.
            sides = term.args if isinstance(term, sympy.Eq) else (term, sympy.S.Zero)
            return " = ".join(map(self.text, sides))
        elif not isinstance(term, sympy.Eq):
            return self.text(term)
        elif self.place.startswith("system.equations"):
            return " = ".join(map(self.text, term.args))
        elif self.place.startswith("events.") and self.place.endswith(".crossing"):
            return f"{self.text(term.lhs)} - {self.operand(term.rhs)}"
        elif self.place.startswith("events.") and self.place.endswith(".when"):
            if self.is_instant(term):
                raise self.refuse(term, "which holds only for an instant: give it as `crossing`")
            return self.text(term)
        section, _, entry = self.place.partition(".")
        # `b: Eq(b, k**2)` is meant to define `b`.
        is_own = self.text(term.lhs) == entry
        if section in ("define", "measure") and not is_own and not self.is_instant(term):
            return self.text(term)
        raise self.refuse(term, "but an expression is needed here: give one side, such as `.rhs`")


def expression(
    term: Any, place: str, symbols: dict[str, Any], functions: Functions, moving: Collection[str]
) -> tuple[str | int | float, Promises]:
    """Also gives what its symbols assume, and adds them to `symbols`. `moving` names changing states."""
    if term.is_Integer or term.is_Float:
        return int(term) if term.is_Integer else float(term), {}
    printer = _Printer(place, symbols, functions, moving)
    return printer.whole(_over_the_reals(term)), printer.promises
