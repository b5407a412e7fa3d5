"""Studies, and models that run them many times."""

import json
import os
import reprlib
import tempfile
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from . import _cluster, _html, _native
from ._assumptions import Assumptions
from ._cluster import Device
from ._equations import Equations
from ._errors import InputError, warn
from ._families import Family, families
from ._options import Path, options, path, whole
from ._progress import Bar, Progress
from ._solution import Solution
from ._state_space import StateSpace, state_space
from ._summary import Summary
from ._values import Changes, Translator
from ._wording import reworded

if TYPE_CHECKING:
    import distributed


def _built(
    base: _native.Study | str | None, sections: Mapping[str, Any], functions: Collection[str]
) -> tuple[_native.Study, Translator]:
    def stated(changes: Changes) -> list[tuple[str, object]]:
        return [(key, value) for key, value in changes.items() if value is not None or base is not None]

    translator = Translator(functions)
    changes, table = translator.changes(sections, lambda changes: families(base, stated(changes)))
    return _native.Study(base, stated(changes), table, translator.recordings), translator


def _entries(place: str, value: Any) -> list[tuple[str, str]]:
    """A section's keys, each with its value in short."""
    short = reprlib.Repr()
    short.maxstring = short.maxdict = 300
    if isinstance(value, list):
        entries = {f"{place}[{k}]": entry for k, entry in enumerate(value, 1)}
    else:
        entries = {f"{place}.{key}": entry for key, entry in value.items()} or {place: {}}
    return [(key, entry if isinstance(entry, str) else short.repr(entry)) for key, entry in entries.items()]


class Study:
    """A system, an ensemble of its trajectories, and what to find out about them.

    Each keyword is a section of a study file, as a dict: `system`, `define`, `parameters`, `signals`,
    `noise`, `initial`, `ensemble`, `controller`, `solver`, `events`, `measure`, `chaos`, `sensitivity`,
    `attractors`, `rare`, `orbits`, `equilibria`, `fit`, `output`, and `plot`, which may be a list. With a
    `source`, they change its keys, and `None` removes one.

    Names and expressions may be strings or SymPy objects. A parameter or a start may be a number, an
    expression, an axis (`grid`, `values`), a distribution (`normal` and others) or an array. Arrays pair up
    as the rows of a table, which `ensemble={"table": frame}` gives whole. A signal's `values` may have
    the shape (rows, samples), which gives each row a sequence of its own. A fit's `data` may be a data
    frame, a dict of arrays, or a list of those. The name of a family `x[1..N]` takes an array of the shape
    (N,), or (rows, N).

    Args:
        source: A study file, the name of a bundled study, or another `Study`.

    Raises:
        InputError: With the place and the cause of the first mistake.
    """

    def __init__(self, source: "Study | Path | None" = None, /, **sections: Any) -> None:
        known: list[str] = []
        symbols: dict[str, Any] = {}
        assumptions = Assumptions()
        base: _native.Study | str | None = None
        if isinstance(source, Study):
            base, known, symbols = source._native, source._warnings(), source._symbols
            assumptions = source._assumptions
        elif source is not None:
            base = path(source, "source")
        native, translator = _built(base, sections, [])
        if translator.assumptions.replaced_function(native.function_names()):
            # Only now is it known what the source defines.
            native, translator = _built(base, sections, native.function_names())
        self._native: _native.Study = native
        self._symbols: dict[str, Any] = symbols | translator.symbols
        self._assumptions: Assumptions = assumptions.changed(translator.assumptions, translator.places)
        if replaced := self._assumptions.replaced_function(native.function_names()):
            name, place = replaced
            raise InputError(
                f"the study's own `{name}` would replace SymPy's in `{place}`: give that formula again in "
                "this call, or rename the function"
            )
        self._assumptions.check(self._native, starts=False)
        warn(message for message in self._warnings() if message not in known)

    @staticmethod
    def from_folder(folder: Path) -> "Study":
        """The study that a run folder stores, with its copies of the study's files.

        `run_to(folder)` then finishes the run, even if this version refuses what an earlier one read.
        """
        return Study._of(_native.Study.from_folder(path(folder, "folder")))

    @staticmethod
    def from_fit(solution: Solution) -> "Study":
        """A Monte Carlo study of a fit's first recording, which draws the unknowns and the starts as found.

        Raises:
            InputError: If the solution's study has no `fit`.
            RunError: If the fit has failed.
        """
        return Study._of(solution._native.fitted())

    @staticmethod
    def _of(native: _native.Study) -> "Study":
        study = Study.__new__(Study)
        study._native = native
        study._symbols, study._assumptions = {}, Assumptions()
        return study

    def __getstate__(self) -> tuple[Any, ...]:
        return self._native, self._symbols, self._assumptions

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        # Earlier versions stored the bytes themselves.
        self._native = _native.Study.from_bytes(state[0]) if isinstance(state[0], bytes) else state[0]
        self._symbols = state[1]
        self._assumptions = state[2] if len(state) > 2 else Assumptions()

    def __repr__(self) -> str:
        return f"<Study of {self.trajectories} trajectories>"

    def _repr_html_(self) -> str:
        axes = " × ".join(f"{points} {name}" for name, points, _ in self._native.axes())
        size = "1 trajectory" if self.trajectories == 1 else f"{self.trajectories} trajectories"
        sections = json.loads(self._native.to_json())
        entries = [entry for name, section in sections.items() for entry in _entries(name, section)]
        return _html.block([_html.paragraph(f"Study of {size}", axes), _html.facts(entries)])

    def _warnings(self) -> list[str]:
        return [reworded(message) for message in self._native.warnings()]

    @property
    def trajectories(self) -> int:
        """The size of the ensemble."""
        return self._native.trajectories()

    def to_toml(self) -> str:
        """As a study file. For an array it has `{ array = true }`, which cannot run."""
        return self._native.to_toml()

    def equations(self, *, linearize: bool = False) -> Equations:
        """The equations of motion; with `linearize`, also the nearest equilibrium and its normal modes."""
        return Equations(self._native, self._symbols, bool(linearize))

    def state_space(self, inputs: Any = (), *, at: Mapping[Any, Any] | None = None) -> StateSpace:
        """The matrices A and B of the equations, linearised about any state.

        Args:
            inputs: Names of parameters and signals, or `force(x)` for one more generalized force on the
                coordinate `x`, such as a joint's torque.
            at: Values for components of the state, `t`, parameters, signals and such forces. All else is as
                at the first trajectory's start.

        Raises:
            InputError: For constraints, a closed contact, a sampled controller, or a point on a jump or a
                kink of the equations, such as dry friction at rest.
        """
        return state_space(self._native, inputs, at)

    def _warn(self, summary: Summary) -> None:
        known = self._warnings()
        warn(message for message in summary["warnings"] if message not in known)
        warn(self._assumptions.warnings(self._native, summary["statistics"]))

    def run(
        self,
        *,
        device: Device = "auto",
        check: bool = True,
        converge: bool = False,
        progress: Progress = True,
        client: "distributed.Client | None" = None,
    ) -> Solution:
        """Integrates every trajectory, checks a sample, and keeps the results in memory.

        Args:
            device: `auto` (a hardware GPU, else `cpu`), `gpu`, `gpu:NUMBER`, `gpu:NAME`, `gpu:all`, `cpu` or
                `reference`. With a `client`, it may be a function from a worker to its device.
            check: Whether to check a sample against the f64 reference.
            converge: Whether to rerun a sample more tightly, and say in the summary what has converged.
            progress: Whether to show a bar, or a function to tell the share that is done.
            client: A Dask cluster to share the work among.

        Raises:
            DisagreementError: The check failed. Failed trajectories only give a `StudyWarning`.
        """
        self._assumptions.check(self._native, others=False)
        with Bar(progress) as listener:
            if client is None:
                native = self._native.run(None, options(listener, device, check, converge))
            else:
                _refuse_on_cluster(converge=converge)
                with tempfile.TemporaryDirectory() as folder:
                    _cluster.fill(client, self._native, folder, [], False, device, check, listener)
                    native = _native.Solution.open(folder, options(None, check=check).requiring_whole())
        solution = Solution(native)
        self._warn(solution.summary)
        return solution

    def run_to(
        self,
        *outputs: Path,
        device: Device = "auto",
        check: bool = True,
        converge: bool = False,
        progress: Progress = True,
        client: "distributed.Client | None" = None,
        shard: tuple[int, int] = (0, 1),
    ) -> Summary:
        """Runs straight into files, so that the ensemble need not fit in memory. Other keywords are `run`'s.

        Unless the program handles SIGTERM and SIGHUP itself, they end it only once a checkpoint is saved.

        Args:
            outputs: Files whose names end in .csv, .parquet, .npz, .json, .png, .svg or .pdf. A folder that
                exists, or a string ending in /, is a run folder, which the same call resumes. With a
                `client`, there must be one, at a path that all workers share.
            shard: Run only share `i` of `n`, from 0, as one of several jobs that fill a folder.
        """
        self._assumptions.check(self._native, others=False)
        wanted = [path(output, "outputs") for output in outputs]
        with Bar(progress) as listener:
            if client is None:
                native = self._native.run_to(wanted, options(listener, device, check, converge, shard))
            else:
                _refuse_on_cluster(converge=converge, shard=tuple(shard) != (0, 1))
                folders = [name for name in wanted if name.endswith(("/", os.sep)) or os.path.isdir(name)]
                if len(folders) != 1:
                    raise InputError('with a `client`, `outputs` must have one run folder, such as "run/"')
                wanted.remove(folders[0])
                _cluster.fill(client, self._native, folders[0], wanted, True, device, check, listener)
                whole_folder = options(listener, check=check).requiring_whole()
                native = _native.Summary.report(folders[0], wanted, whole_folder)
        summary = Summary(native)
        self._warn(summary)
        return summary

    def replay(
        self,
        index: int = 0,
        *,
        rare: Path | None = None,
        device: str = "auto",
        converge: bool = False,
        progress: Progress = True,
    ) -> Solution:
        """Reruns the trajectory with this `index`, and saves its path.

        Args:
            rare: A CSV or Parquet table that this study's search wrote, such as "out.rare.csv".
                The trajectory is then that table's, with its random inputs and its noise.
        """
        self._assumptions.check(self._native, others=False)
        with Bar(progress) as listener:
            chosen = whole(index, "index", self.trajectories if rare is None else 2**63)
            settings = options(listener, device, converge=converge)
            if rare is None:
                solution = Solution(self._native.run(chosen, settings))
            else:
                solution = Solution(self._native.replay_rare(path(rare, "rare"), chosen, settings))
        self._warn(solution.summary)
        return solution

    def compile(self, *, device: str = "auto", check: bool = True, progress: Progress = True) -> "Model":
        """Makes it ready to run many times with new parameters, starts and signals. Keywords are `run`'s."""
        return Model(self, device, check, progress)


def _refuse_on_cluster(**given: bool) -> None:
    for name in filter(given.get, given):
        raise InputError(f"`{name}` cannot be used with a `client`")


class Model:
    """A study that runs again and again, as an optimiser needs: `model(l=1.2, theta=angles)`.

    The first run with a list of names compiles the study with those as inputs, is checked, and gives every
    warning. Later runs with that list only integrate, and warn only if a trajectory fails. Values far from
    all earlier ones have the solver's settings chosen again, which may compile the study anew.
    """

    def __init__(self, study: Study, device: str, check: bool, progress: Progress) -> None:
        self._study, self._device, self._check, self._progress = study, device, check, progress
        self._native = study._native.compile(options(None, device, check))
        self._seen: set[tuple[str, ...]] = set()
        self._families: list[Family] = families(study._native)

    def __repr__(self) -> str:
        return f"<Model of {self._study!r} on {self._device!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._study, self._device, self._check, self._progress)

    def __call__(self, /, **inputs: Any) -> Solution:
        """`run`, with each parameter, start or signal as a keyword."""
        return self.run(inputs)

    def run(self, inputs: Mapping[Any, Any] | Any, *, check: bool = False) -> Solution:
        """Runs with these as the rows of the ensemble's table.

        Args:
            inputs: A dict or a DataFrame of parameters and starts, each a number or an array. A signal
                that lists its `times` takes an array of the shape (rows, samples), or one sequence for all.
                A family `x[1..N]` takes the shape (N,), or (rows, N).
            check: Whether to check this run, even if it is not the first.
        """
        arrays = Translator().arrays(inputs, "inputs", self._families)
        with Bar(self._progress) as listener:
            native = self._native.run(arrays, bool(check), listener)
        self._study._assumptions.check(native.study())
        solution, names = Solution(native), tuple(name for name, _, _ in arrays)
        if check or names not in self._seen or native.failures():
            self._seen.add(names)
            self._study._warn(solution.summary)
        return solution
