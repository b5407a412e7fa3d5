"""A progress bar for a notebook or a terminal."""

import sys
import time
from collections.abc import Callable
from typing import Any

from ._errors import InputError

Progress = bool | Callable[[float], object]
"""`True` shows a bar in a notebook or a terminal; a function is told the share that is done."""

# Short runs show nothing, and long ones redraw this often, in seconds.
_PAUSE = 0.5


def is_in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class Bar:
    """As a context, gives the function that a run should tell of its progress, if any."""

    def __init__(self, progress: Progress) -> None:
        if not isinstance(progress, bool) and not callable(progress):
            raise InputError(f"`progress` must be True, False or a function, and is {progress!r}")
        self._progress, self._began = progress, time.monotonic()
        self._drawn, self._handle, self._is_on_terminal = self._began, None, False

    def __enter__(self) -> Callable[[float], object] | None:
        return self._progress if callable(self._progress) else self._draw if self._progress else None

    def __exit__(self, *_: object) -> None:
        if self._handle is not None:
            self._show("", "")
        elif self._is_on_terminal:
            print(f"\r{'':60}\r", end="", file=sys.stderr, flush=True)

    def _show(self, html: str, text: str) -> None:
        from IPython.display import display

        bundle = {"text/html": html, "text/plain": text}
        handle: Any = self._handle
        if handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            handle.update(bundle, raw=True)

    def _draw(self, share: float) -> None:
        now = time.monotonic()
        if now - self._drawn < _PAUSE:
            return
        self._drawn = now
        text = f"{share:4.0%}" + (f"  {(now - self._began) * (1 / share - 1):.0f} s left" if share else "")
        if is_in_notebook():
            self._show(f'<progress value="{share:.4f}"></progress> {text}', text)
        elif sys.stderr is not None and sys.stderr.isatty():
            self._is_on_terminal = True
            print(f"\r{'#' * round(30 * share):-<30} {text:25}", end="", file=sys.stderr, flush=True)
