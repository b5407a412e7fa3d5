"""SymPy expressions as a study's text."""

import re
from collections.abc import Callable
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from ._errors import InputError

_SAME = "sin cos tan sec cot asin acos atan atan2 sinh cosh tanh exp log sign floor".split()
_FUNCTIONS = {getattr(sympy, name): name for name in _SAME} | {
    sympy.csc: "cosec",
    sympy.Abs: "abs",
    sympy.ceiling: "ceil",
    sympy.Mod: "mod",
    sympy.Min: "min",
    sympy.Max: "max",
}
_JOINERS = {sympy.And: " and ", sympy.Or: " or ", sympy.Add: " + "}


def _refined(guess: Any, inverse: Any, slope: Any, x: Any) -> Any:
    """A logarithm loses the digits of a small result, and one of Newton's steps restores them."""
    # SymPy would write the sinh of a logarithm in the very terms that cancel.
    return guess - (inverse(guess, evaluate=False) - x) / slope


_IN_OTHER_TERMS: dict[type, Callable[..., Any]] = {
    sympy.asinh: lambda x: _refined(
        sympy.sign(x, evaluate=False) * sympy.log(sympy.Abs(x, evaluate=False) + sympy.sqrt(x**2 + 1)),
        sympy.sinh,
        sympy.sqrt(x**2 + 1),
        x,
    ),
    sympy.acosh: lambda x: sympy.log(x + sympy.sqrt(x**2 - 1)),
    sympy.atanh: lambda x: _refined(sympy.log((1 + x) / (1 - x)) / 2, sympy.tanh, 1 - x**2, x),
    sympy.sech: lambda x: 1 / sympy.cosh(x),
    sympy.csch: lambda x: 1 / sympy.sinh(x),
    sympy.coth: lambda x: 1 / sympy.tanh(x),
    sympy.Heaviside: lambda x, at_zero: sympy.Piecewise((1, x > 0), (0, x < 0), (at_zero, True)),
}


class _Printer:
    """Knows every kind of term that it prints. SymPy's own would write Euler's number as a user's `E`."""

    def __init__(self, place: str, symbols: dict[str, Any]) -> None:
        self.place, self.symbols = place, symbols

    def refuse(self, term: Any, why: str) -> InputError:
        return InputError(f"`{self.place}` holds {term}, {why}")

    def name(self, term: Any) -> str:
        # LaTeX names, such as \theta_{1}, are common.
        name = re.sub(r"[\\{}]", "", term.name)
        if not name.isidentifier() or name == "pi":
            raise self.refuse(term, "whose name a study cannot use")
        known = self.symbols.setdefault(name, term)
        is_dummy = sympy.Dummy in (type(known), type(term))
        if known.name != term.name or known.is_Symbol != term.is_Symbol or (is_dummy and known != term):
            raise self.refuse(term, f"and {known} would have the same name")
        return name

    def operand(self, term: Any) -> str:
        text = self.text(term)
        is_call = isinstance(term, sympy.Function) and type(term) not in _IN_OTHER_TERMS
        return text if is_call or re.fullmatch(r"[\w.']+", text) else f"({text})"

    def call(self, name: str, arguments: Any) -> str:
        return f"{name}({', '.join(map(self.text, arguments))})"

    def product(self, factors: Any) -> str:
        is_divisor = [factor.is_Pow and factor.exp.is_Number and factor.exp < 0 for factor in factors]
        above = [self.operand(f) for f, divides in zip(factors, is_divisor, strict=True) if not divides]
        below = [self.operand(1 / f) for f, divides in zip(factors, is_divisor, strict=True) if divides]
        return "/".join(["*".join(above) or "1", *below])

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
        elif term.is_Symbol:
            return self.name(term)
        elif isinstance(term, AppliedUndef):
            if self.place.startswith("system.coordinates") and list(map(str, term.args)) != ["t"]:
                raise self.refuse(term, "but time must be the symbol `t`")
            is_of_time = [str(argument) for argument in term.args] == ["t"]
            return self.name(term) if is_of_time else self.call(term.name, term.args)
        elif kind is sympy.Derivative and all(str(by) == "t" for by in term.variables):
            return self.operand(term.expr) + "'" * len(term.variables)
        elif kind is sympy.Derivative and isinstance(term.expr, AppliedUndef):
            raise self.refuse(term, "but time must be the symbol `t`")
        elif kind is sympy.Derivative and term.doit() != term:
            return self.text(term.doit())
        elif kind in _JOINERS:
            return _JOINERS[kind].join(map(self.text if term.is_Add else self.operand, term.args))
        elif term.is_Mul or (term.is_Pow and term.exp.is_Number and term.exp < 0):
            return self.product(term.args if term.is_Mul else [term])
        elif term.is_Pow and term.exp is sympy.S.Half:
            return self.call("sqrt", [term.base])
        elif term.is_Pow:
            return f"{self.operand(term.base)}^{self.operand(term.exp)}"
        elif kind in _FUNCTIONS:
            return self.call(_FUNCTIONS[kind], term.args)
        elif kind in _IN_OTHER_TERMS:
            return self.text(_IN_OTHER_TERMS[kind](*term.args))
        elif kind is sympy.Not:
            return f"not {self.operand(term.args[0])}"
        elif term.is_Relational and term.rel_op in ("<", "<=", ">", ">="):
            return f"{self.text(term.lhs)} {term.rel_op} {self.text(term.rhs)}"
        elif kind is sympy.Piecewise:
            *cases, (otherwise, condition) = term.args
            if condition is not sympy.true:
                raise self.refuse(term, "which needs a last case whose condition is True")
            opened = "".join(f"if({self.text(when)}, {self.text(value)}, " for value, when in cases)
            return opened + self.text(otherwise) + ")" * len(cases)
        raise self.refuse(term, "which a study cannot express")


def expression(term: Any, place: str, symbols: dict[str, Any]) -> str | int | float:
    """Adds the symbols that it meets to `symbols`."""
    printer = _Printer(place, symbols)
    if term.is_Integer or term.is_Float:
        return int(term) if term.is_Integer else float(term)
    elif place.startswith("system.constraints"):
        # SymPy's mechanics writes a constraint as what must vanish.
        sides = term.args if isinstance(term, sympy.Eq) else (term, sympy.S.Zero)
        return " = ".join(map(printer.text, sides))
    return printer.text(term)
