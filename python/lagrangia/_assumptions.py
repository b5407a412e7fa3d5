"""What SymPy's symbols assume, held against the values that a study gives them.

SymPy simplifies as it builds: with a positive `k`, `sqrt(k**2)` is `k` before a study ever sees it.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._errors import InputError

Values = NDArray[np.float64]
# By each symbol's name, whether each fact holds of it. A family's name ends in `[]`. A name that ends in `()`
# has no facts, and is that of a built-in function which the study must not define.
Promises = dict[str, dict[str, bool]]


def _is_multiple(values: Values, of: int) -> Any:
    # A point of a grid may miss a whole number by a rounding error.
    return np.abs(values - of * np.round(values / of)) <= np.minimum(1e-14 * np.abs(values), 1e-6)


def _is_prime(values: Values) -> Any:
    from sympy import isprime

    wholes = np.where(_is_multiple(values, 1) & (values > 1), np.round(values), 0)
    return np.isin(wholes, [whole for whole in np.unique(wholes) if isprime(int(whole))])


_SIGNS: dict[str, Callable[[Values], Any]] = {
    "zero": lambda values: values == 0,
    "positive": lambda values: values > 0,
    "negative": lambda values: values < 0,
    "nonnegative": lambda values: values >= 0,
    "nonpositive": lambda values: values <= 0,
    "nonzero": lambda values: values != 0,
}
# Whether a rounded number is rational or algebraic cannot be told.
_FACTS = _SIGNS | {
    "prime": _is_prime,
    "composite": lambda values: _is_multiple(values, 1) & (values > 1.5) & ~_is_prime(values),
    "even": lambda values: _is_multiple(values, 2),
    "odd": lambda values: _is_multiple(values, 1) & ~_is_multiple(values, 2),
    "integer": lambda values: _is_multiple(values, 1),
    "real": lambda values: np.ones(len(values), bool),
}


def facts_of(symbol: Any) -> dict[str, bool]:
    """The assumptions that a number could break, with those that hold first."""
    known = {fact: getattr(symbol, f"is_{fact}") for fact in _FACTS}
    if known["real"] is False:
        return {"real": False}
    facts = {fact: True for fact, holds in known.items() if holds and fact != "real"}
    return facts | {fact: False for fact, holds in known.items() if holds is False}


def _first_broken(facts: Mapping[str, bool], values: Values) -> tuple[str, float] | None:
    """What is assumed, and a value that is otherwise. One that is not finite is the engine's to report."""
    values = values[np.isfinite(values)]
    for fact, holds in facts.items():
        wrong = values[_FACTS[fact](values) != holds]
        if wrong.size:
            return fact if holds else f"not {fact}", float(wrong[0])
    return None


def _check_time(place: str, facts: Mapping[str, bool], ends: Values) -> None:
    """Time passes through every value between its `ends`. The one instant 0 changes no motion."""
    for fact, holds in facts.items():
        if holds and fact not in _SIGNS:
            raise InputError(f"the symbol `t` in `{place}` is declared {fact}, but time is continuous")
    if broken := _first_broken({fact: facts[fact] for fact in facts if fact in _SIGNS}, ends[ends != 0]):
        fact, value = broken
        raise InputError(
            f"the run reaches t = {value:.15g}, but the symbol `t` in `{place}` is declared {fact}, and "
            "SymPy simplifies on that promise: move `start` or `until`, or declare it `real=True` alone"
        )


@dataclass
class Assumptions:
    """By place in the study, so that a formula that is replaced takes its assumptions with it."""

    formulas: dict[str, Promises] = field(default_factory=dict)
    keys: dict[str, Promises] = field(default_factory=dict)
    """SymPy may have simplified a symbol out of all formulas. Only another symbol replaces a key's."""

    def changed(self, new: "Assumptions", replaced: Collection[str]) -> "Assumptions":
        def is_kept(place: str) -> bool:
            parts = place.split(".")
            return not any(".".join(parts[:k]) in replaced for k in range(1, len(parts) + 1))

        kept = {place: promises for place, promises in self.formulas.items() if is_kept(place)}
        return Assumptions(kept | new.formulas, self.keys | new.keys)

    def replaced_function(self, own: Collection[str]) -> tuple[str, str] | None:
        """One of the study's `own` functions that a formula means as SymPy's, and that formula's place."""
        for place, promises in self.formulas.items():
            for name in own:
                if f"{name}()" in promises:
                    return name, place
        return None

    def _inputs(self, study: _native.Study) -> Iterator[tuple[str, str, dict[str, bool]]]:
        """Each input that something is assumed of, once for each set of facts and with their place."""
        distinct: dict[tuple[str, str], tuple[str, dict[str, bool]]] = {}
        for place, promises in [*self.formulas.items(), *self.keys.items()]:
            for name, facts in promises.items():
                if facts:
                    distinct.setdefault((unicodedata.normalize("NFC", name), str(facts)), (place, facts))
        inputs = dict.fromkeys(_native.input_names(study) if distinct else [])
        for (name, _), (place, facts) in distinct.items():
            names = [name, f"{name}_start"]
            if name.endswith("[]"):
                member = re.compile(re.escape(name[:-2]) + r"\d+(_\d+)*(_start)?")
                names = list(filter(member.fullmatch, inputs))
            yield from ((known, place, facts) for known in names if known in inputs)

    def check(self, study: _native.Study, *, starts: bool = True, others: bool = True) -> None:
        """Raises an `InputError` for an input that breaks an assumption.

        A start that is left out is zero, which matters only to a run. So starts that are zero are checked
        if `starts`, and all else if `others`.
        """
        for name, place, facts in self._inputs(study):
            is_start = name.endswith("_start")
            if not (others or is_start):
                continue
            values = np.frombuffer(_native.input_values(study, name))
            if name == "t":
                _check_time(place, facts, values)
                continue
            is_wanted = starts if is_start and values.size == 1 and values[0] == 0 else others
            if is_wanted and (broken := _first_broken(facts, values)):
                fact, value = broken
                verb = "is" if values.size == 1 else "takes the value"
                raise InputError(
                    f"`{name}` {verb} {value:.15g}, but its symbol in `{place}` is declared {fact}, and "
                    "SymPy simplifies on that promise: keep the values to it, or declare the symbol "
                    "`real=True` alone"
                )

    def warnings(self, study: _native.Study, statistics: Mapping[str, Any]) -> Iterator[str]:
        """For each coordinate or state that a motion has left with the wrong sign."""
        for name, place, facts in self._inputs(study):
            state = name.removesuffix("_start")
            if state == name or state not in statistics:
                continue
            ends = np.array([statistics[state].get(end) for end in ("min", "max")], float)
            if broken := _first_broken({fact: facts[fact] for fact in facts if fact in _SIGNS}, ends):
                fact, value = broken
                yield (
                    f"`{state}` ends at {value:.6g}, but its symbol in `{place}` is declared {fact}: "
                    "formulas that SymPy has simplified on that promise do not hold there"
                )
