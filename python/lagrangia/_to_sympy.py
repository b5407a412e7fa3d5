"""The engine's formulas as SymPy expressions."""

import ast
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

_TOKEN = re.compile(r"(\d+\.?\d*(?:e[-+]?\d+)?)|([^-+*/^<>=(),\s']+)('*)(\(?)")
_WORDS = ("and", "or", "not")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Not: sympy.Not,
    ast.And: sympy.And,
    ast.Or: sympy.Or,
}
_SAME = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp log sqrt sign floor".split()
_SPECIAL = ["erf", "erfc", "besselj"]
_FUNCTIONS = {name: getattr(sympy, name) for name in _SAME + _SPECIAL} | {
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    "mod": sympy.Mod,
    "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
    "if": lambda condition, then, otherwise: sympy.Piecewise((then, condition), (otherwise, True)),
}


class Reader:
    """`moving` names the functions of time; `symbols` has the user's own object for some names."""

    def __init__(self, moving: Iterable[str], symbols: Mapping[str, Any]) -> None:
        times = (term.args[0] for term in symbols.values() if isinstance(term, AppliedUndef))
        self.time = next(times, symbols.get("t", sympy.Symbol("t")))
        self.known = {**symbols, "t": self.time, "pi": sympy.pi}
        for name in moving:
            if not isinstance(symbols.get(name), AppliedUndef):
                self.known[name] = sympy.Function(name)(self.time)

    def read(self, text: str) -> Any:
        # Names such as `lambda` and `x'` are not Python's, so each term is given a number in its place.
        terms: list[Any] = []

        def numbered(token: re.Match[str]) -> str:
            number, name, primes, bracket = token.groups()
            if name in _WORDS:
                return token[0]
            elif number:
                terms.append(sympy.Integer(number) if number.isdigit() else sympy.Float(number))
            elif bracket:
                terms.append(_FUNCTIONS.get(name + primes) or sympy.Function(name + primes))
            else:
                term = self.known.get(name, sympy.Symbol(name))
                terms.append(term.diff(self.time, len(primes)) if primes else term)
            return f"_{len(terms) - 1}{bracket or ''}"

        def build(node: ast.expr) -> Any:
            match node:
                case ast.Name(name):
                    return terms[int(name[1:])]
                case ast.Call(function, arguments):
                    return build(function)(*map(build, arguments))
                case ast.UnaryOp(sign, operand):
                    return _OPERATORS[type(sign)](build(operand))
                case ast.BinOp(left, symbol, right):
                    return _OPERATORS[type(symbol)](build(left), build(right))
                case ast.Compare(left, [relation], [right]):
                    return _OPERATORS[type(relation)](build(left), build(right))
                case ast.BoolOp(word, operands):
                    return _OPERATORS[type(word)](*map(build, operands))
            raise AssertionError(f"the engine prints no {ast.dump(node)}")

        return build(ast.parse(_TOKEN.sub(numbered, text).replace("^", "**"), mode="eval").body)

    def equation(self, text: str) -> Any:
        return sympy.Eq(*map(self.read, text.split(" = ")), evaluate=False)

    def matrix(self, rows: list[Any]) -> Any:
        return sympy.Matrix(
            [[self.read(e) for e in ([row] if isinstance(row, str) else row)] for row in rows]
        )
