"""From a Lagrangian to a checked ensemble of trajectories, on any GPU or on the CPU.

>>> import lagrangia as lg
>>> study = lg.Study(
...     system={"coordinates": ["theta"], "lagrangian": "theta'^2/2 + cos(theta)"},
...     initial={"theta": lg.grid(0.1, 3, 100)},
...     solver={"until": 10},
... )
>>> study.run()["theta"].shape
(100,)
"""

from . import _pickling
from ._equations import Equations, SymbolicEquations
from ._errors import (
    DeviceError,
    DisagreementError,
    Error,
    InputError,
    InternalError,
    RunError,
    ShardBusyError,
    StudyWarning,
)
from ._explorer import Explorer, explore
from ._inputs import energy, grid, lognormal, normal, triangular, uniform, values
from ._native import VERSION as __version__
from ._plot import Plot
from ._solution import Solution
from ._state_space import StateSpace
from ._study import Model, Study
from ._summary import Summary, report
from ._table import Table

_pickling.register()

__all__ = [
    "DeviceError",
    "DisagreementError",
    "Equations",
    "Error",
    "Explorer",
    "InputError",
    "InternalError",
    "Model",
    "Plot",
    "RunError",
    "ShardBusyError",
    "Solution",
    "StateSpace",
    "Study",
    "StudyWarning",
    "Summary",
    "SymbolicEquations",
    "Table",
    "__version__",
    "energy",
    "explore",
    "grid",
    "lognormal",
    "normal",
    "report",
    "triangular",
    "uniform",
    "values",
]
