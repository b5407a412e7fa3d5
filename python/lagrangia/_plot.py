"""A plot as the engine draws it."""

import pathlib
from functools import cached_property

from . import _native
from ._errors import InputError
from ._options import Path, path


class Plot:
    """A picture, which a notebook shows. Each of its files carries the study."""

    def __init__(self, solution: _native.Solution, name: str) -> None:
        self._solution, self._name = solution, name
        self.png: bytes = solution.draw(name, "png")
        """The contents of a PNG file."""

    @cached_property
    def svg(self) -> str:
        """The text of an SVG file."""
        return self._solution.draw(self._name, "svg").decode()

    @cached_property
    def pdf(self) -> bytes:
        """The contents of a PDF file."""
        return self._solution.draw(self._name, "pdf")

    def save(self, file: Path) -> None:
        """Writes a `.png`, an `.svg` or a `.pdf`."""
        target = pathlib.Path(path(file, "file"))
        contents = {".png": lambda: self.png, ".svg": lambda: self.svg.encode(), ".pdf": lambda: self.pdf}
        if target.suffix.lower() not in contents:
            raise InputError(
                f"cannot tell what to write to {target}: expected a name ending in .png, .svg or .pdf"
            )
        try:
            target.write_bytes(contents[target.suffix.lower()]())
        except OSError as why:
            raise InputError(f"cannot write {target}: {why.strerror}") from why

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return f"<Plot {self._name}>"
