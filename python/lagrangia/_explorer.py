"""A live, zoomable map of a study, in a browser or a notebook."""

import atexit
import contextlib
import html
import sys
import threading

from . import _native
from ._errors import RunError
from ._options import Path, options, whole
from ._progress import is_in_notebook
from ._study import Study

# How often a wait looks for Ctrl-C, which on Windows does not end one.
_POLL_SECONDS = 0.2


class Explorer:
    """A running explorer, as `explore` returns it. It serves until it is stopped, or Python ends.

    In a notebook it shows as its page. As a context, it stops at the end of the block.
    """

    def __init__(self, native: _native.Explorer) -> None:
        self._native = native
        self._stopped = threading.Event()
        # This also keeps it alive when no name refers to it.
        atexit.register(self.stop)

    @property
    def address(self) -> str:
        """The page's address. It holds a random token, so whoever has it can use the explorer."""
        return self._native.address

    def stop(self) -> None:
        """Ends the server and its work."""
        atexit.unregister(self.stop)
        self._native.stop()
        self._stopped.set()

    def wait(self) -> None:
        """Serves until Ctrl-C, for a script that has nothing else to do."""
        with self, contextlib.suppress(KeyboardInterrupt):
            while not self._stopped.wait(_POLL_SECONDS):
                pass

    def __enter__(self) -> "Explorer":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return "<Explorer, stopped>" if self._stopped.is_set() else f"<Explorer at {self.address}>"

    def _repr_html_(self) -> str | None:
        if self._stopped.is_set():
            return None
        address = html.escape(self.address)
        return (
            f'<iframe src="{address}" title="Lagrangia explorer" width="100%" height="760" '
            'style="border: 1px solid #8884"></iframe>'
            f'<a href="{address}" target="_blank" rel="noreferrer">Open in a tab of its own</a>'
        )


def explore(
    study: Study | Path | None = None, /, *, device: str = "auto", port: int = 0, browser: bool | None = None
) -> Explorer:
    """Starts a local server whose page is a live map of a study, and returns at once.

    Args:
        study: A `Study`, a file or a bundled name. With none, the page shows the gallery.
        device: As for `Study.run`.
        port: On 127.0.0.1. By default a free one.
        browser: Whether to print the address and open it in a browser. By default yes, but in a notebook.
    """
    if study is not None and not isinstance(study, Study):
        study = Study(study)
    native = _native.Explorer(
        None if study is None else study._native, whole(port, "port", 2**16), options(None, device)
    )
    if browser or (browser is None and not is_in_notebook()):
        print(native.address, file=sys.stderr)
        # With no browser to start, the address still serves.
        with contextlib.suppress(RunError):
            native.open_browser()
    return Explorer(native)
