"""HTML for notebooks. All text is escaped here, since it may come from anybody's study."""

import html
from collections.abc import Iterable, Sequence

from ._errors import printable

_MAX_CELL = 300
_LEFT = ' style="text-align: left"'


def _escaped(text: str) -> str:
    return html.escape(printable(text))


def _row(cells: Sequence[str], headings: int, style: str) -> str:
    row = ""
    for position, cell in enumerate(cells):
        tag = "th" if position < headings else "td"
        shown = cell if len(cell) <= _MAX_CELL else cell[:_MAX_CELL] + "…"
        row += f"<{tag}{style}>{_escaped(shown)}</{tag}>"
    return f"<tr>{row}</tr>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = "".join(_row(row, 0, "") for row in rows)
    return f"<table><thead>{_row(header, len(header), '')}</thead><tbody>{body}</tbody></table>"


def facts(rows: Iterable[Sequence[str]]) -> str:
    """A table whose rows each begin with a label."""
    return f"<table><tbody>{''.join(_row(row, 1, _LEFT) for row in rows)}</tbody></table>"


def paragraph(lead: str, text: str = "") -> str:
    return f'<p style="white-space: pre-wrap"><strong>{_escaped(lead)}</strong> {_escaped(text)}</p>'


def block(parts: Iterable[str]) -> str:
    # The classes keep MathJax from taking a user's dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
