"""Results as named columns."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _datasets, _html, _native
from ._errors import InputError
from ._families import Family, column_groups, families
from ._values import Translator

if TYPE_CHECKING:
    import pandas
    import xarray

# A notebook shows this many rows at each end of a table, and at most these columns.
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 20


class NoSuchColumn(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Table(Mapping[Any, NDArray[Any]]):
    """The columns of a `.csv` output, by name or by SymPy symbol.

    Numbers are read-only views of the engine's memory, in which NaN is an empty cell. The name of a family,
    such as `x` or `x_dot` for `x[1..N]`, gives a copy of its members, with the shape (rows, N).
    """

    def __init__(self, native: _native.Solution, kind: str, event: str = "") -> None:
        self._native, self._which = native, (kind, event)
        self._names = native.names(self._which)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._native, *self._which)

    def _column(self, name: str) -> tuple[NDArray[Any], list[str] | None]:
        memory, words = self._native.column(self._which, name)
        return np.asarray(memory), words

    @cached_property
    def _families(self) -> list[Family]:
        return families(self._native.study())

    def __getitem__(self, key: Any) -> NDArray[Any]:
        try:
            name = (key if isinstance(key, str) else Translator().name(key, "column")).replace("'", "_dot")
            if name not in self._names and (group := column_groups(self._families, self).get(name)):
                family, suffix = group
                return family.stacked(self, suffix)
            cells, words = self._column(name)
        except InputError as why:
            raise NoSuchColumn(str(why)) from None
        return cells if words is None else np.array(words)[cells]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _rows(self) -> int:
        return len(self._column(self._names[0])[0])

    def __repr__(self) -> str:
        return f"<Table of {self._rows()} rows: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        count, names = self._rows(), self._names[:_SHOWN_COLUMNS]
        is_cut = count > 2 * _SHOWN_ROWS
        shown = [*range(_SHOWN_ROWS), *range(count - _SHOWN_ROWS, count)] if is_cut else list(range(count))
        columns = []
        for cells, words in map(self._column, names):
            form = ".6g" if cells.dtype.kind == "f" else "d"
            columns.append([words[cells[row]] if words else format(cells[row], form) for row in shown])
        rows: list[tuple[str, ...]] = list(zip(*columns, strict=True))
        if is_cut:
            rows.insert(_SHOWN_ROWS, ("…",) * len(names))
        size = _html.paragraph("", f"{count} rows × {len(self)} columns")
        return _html.block([_html.table(names, rows), size])

    def evaluate(self, expression: Any) -> NDArray[np.float64]:
        """The value of a string or a SymPy expression at each row of `paths` or of `hits`, in f64.

        It may hold all that `output.columns` may, as in `paths.evaluate("energy()")`.
        """
        kind, event = self._which
        if kind not in ("paths", "hits"):
            raise InputError("expressions are evaluated on `paths` and `hits`; for the ends, add a `measure`")
        study = self._native.study()
        translator = Translator(study.function_names())
        text = translator.plain(expression, "expression")
        if isinstance(text, bool) or not isinstance(text, str | int | float):
            found = type(expression).__name__
            raise InputError(f"`expression` must be a string or a SymPy expression, and is a {found}")
        translator.assumptions.check(study, starts=False)
        return np.frombuffer(self._native.evaluate(event if kind == "hits" else None, str(text)))

    def _evaluated(self, expressions: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        for name in expressions:
            if name in self:
                raise InputError(f"the table has `{name}` already: give the expression another name")
        return {name: self.evaluate(expression) for name, expression in expressions.items()}

    def to_pandas(self, /, **expressions: Any) -> "pandas.DataFrame":
        """A copy, with words such as `status` as categories. Each keyword is a column to `evaluate`."""
        import pandas

        def series(name: str) -> Any:
            cells, words = self._column(name)
            if words is None:
                return cells
            labels = pandas.Categorical.from_codes(cells.astype(np.int32), pandas.Index(words))
            return labels.remove_categories([""] if "" in words else [])

        return pandas.DataFrame({name: series(name) for name in self} | self._evaluated(expressions))

    def to_xarray(self, /, **expressions: Any) -> "xarray.Dataset":
        """The columns over the table's own dimensions, with one more for each index of a family.

        Ends, paths and hits lie along the grid's axes, `row` and `sample`; paths also along `t`, and hits
        along `hit`. Each keyword is a variable to `evaluate`.
        """
        kind, study = self._which[0], self._native.study()
        columns = dict(self) | self._evaluated(expressions)
        if kind == "ends":
            return _datasets.of_ends(study, self._families, columns)
        elif kind not in ("paths", "hits"):
            return _datasets.of_other(study, self._families, kind, columns)
        ends = Table(self._native, "ends")
        inputs = self._names[: self._names.index("hit" if kind == "hits" else "t")]
        return _datasets.of_rows(study, self._families, kind, columns, {name: ends[name] for name in inputs})
