"""A study's equations of motion."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._errors import printable


@dataclass(frozen=True)
class SymbolicEquations:
    """The equations as SymPy objects, in which coordinates are functions of `t`, as `dynamicsymbols` are.

    Without constraints, `mass_matrix * q'' + coriolis_matrix * q' + gravity + remainder = forces`.
    What the system does not have is `None`: typed `equations` have only `mass_matrix * q'' = forces`, and a
    Hamiltonian has `hamiltonian`, `momenta` and `forces`.
    """

    coordinates: list[Any]
    equations: list[Any]
    """Each as an `Eq`: Lagrange's, Hamilton's for the coordinates and then the momenta, or the typed ones."""
    constraints: dict[Any, Any]
    """Each multiplier's constraint, as an `Eq`."""
    gaps: list[Any]
    """What each contact keeps at 0 or above. The equations leave out the contacts' forces."""
    rates: dict[Any, Any]
    """The time derivative of each first-order state."""
    map: dict[Any, Any]
    """The next value of each component of an iterated map."""
    lagrangian: Any
    kinetic: Any
    potential: Any
    momenta: Any
    mass_matrix: Any
    coriolis_matrix: Any
    gravity: Any
    remainder: Any
    forces: Any
    hamiltonian: Any = None


class Equations:
    """What `lagrangia derive` prints. It shows as mathematics in a notebook, and prints as text."""

    def __init__(self, study: _native.Study, symbols: Mapping[str, Any], linearize: bool) -> None:
        self._study, self._symbols, self._linearize = study, symbols, linearize
        self._text = study.equations("text", linearize)

    def __repr__(self) -> str:
        return printable(self._text)

    def _repr_markdown_(self) -> str:
        return self._study.equations("markdown", self._linearize)

    def to_latex(self) -> str:
        """A whole LaTeX document."""
        return self._study.equations("latex", self._linearize)

    def to_dict(self) -> dict[str, Any]:
        """The formulas as text, and in `at_start` their values at the first trajectory's start."""
        return dict(json.loads(self._study.equations("json", self._linearize)))

    def to_sympy(self) -> SymbolicEquations:
        """In the user's own symbols, where the study was given any. Parameters stay symbols."""
        from ._to_sympy import Reader

        text = self.to_dict()
        iterated = text.get("map", {})
        momenta = text["momenta"] if "hamiltonian" in text else []
        reader = Reader([*text["coordinates"], *momenta, *text["rates"], *iterated], self._symbols)
        for name, formula in text["intermediates"].items():
            reader.known[name] = reader.read(formula)
        matrices = ["momenta", "mass_matrix", "coriolis_matrix", "gravity", "remainder", "forces"]
        scalars = ["lagrangian", "kinetic", "potential", "hamiltonian"]
        return SymbolicEquations(
            coordinates=[reader.known[name] for name in text["coordinates"]],
            equations=[reader.equation(equation) for equation in text["equations"]],
            constraints={
                reader.read(entry["multiplier"]): reader.equation(entry["equation"])
                for entry in text.get("constraints", [])
            },
            gaps=[reader.read(gap) for gap in text.get("gaps", [])],
            rates={reader.known[name]: reader.read(rate) for name, rate in text["rates"].items()},
            map={reader.known[name]: reader.read(value) for name, value in iterated.items()},
            **{name: reader.read(text[name]) if name in text else None for name in scalars},
            **{name: reader.matrix(text[name]) if name in text else None for name in matrices},
        )
