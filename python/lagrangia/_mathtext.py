"""The engine's labels as matplotlib's text. Only names and formulas become mathematics."""

import unicodedata
from typing import Any

# Each span is a text and its face.
Label = list[tuple[str, dict[str, Any]]]

_ACCENTS = {"\u0307": r"\dot", "\u0308": r"\ddot"}
_SCRIPTS = {"subscript": "_", "superscript": "^"}
# Where TeX's name for a letter is not Unicode's.
_COMMANDS = {
    "λ": r"\lambda",
    "Λ": r"\Lambda",
    "ε": r"\varepsilon",
    "ϵ": r"\epsilon",
    "ϑ": r"\vartheta",
    "φ": r"\varphi",
    "ϕ": r"\phi",
    "µ": r"\mu",
    "−": "-",
    "·": r"\cdot",
    "\u2009": r"\,",
    " ": r"\ ",
}


def _symbol(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character] + " "
    words = unicodedata.name(character, "").split()
    if len(words) == 4 and words[0] == "GREEK" and words[3] != "OMICRON":
        name = words[3].lower()
        if words[1] == "SMALL" or character in "ΓΔΘΞΠΣΥΦΨΩ":
            return f"\\{name if words[1] == 'SMALL' else name.title()} "
    return "\\" + character if character in "{}_%$#" else "" if character == "^" else character


def _mathematics(text: str, face: dict[str, Any]) -> str:
    symbols: list[str] = []
    for character in text:
        if character in _ACCENTS and symbols:
            symbols[-1] = f"{_ACCENTS[character]}{{{symbols[-1]}}}"
        else:
            symbols.append(_symbol(character))
    return "".join(symbols) if face["is_italic"] else rf"\mathrm{{{''.join(symbols)}}}"


def text(label: Label) -> str:
    parts: list[str] = []
    level = "base"
    for span, face in label:
        if not face["is_italic"] and face["level"] == "base":
            parts.append(span.replace("$", r"\$").replace("\u2009", " "))
        elif face["level"] == "base":
            parts.append(f"${_mathematics(span, face)}$")
        elif face["level"] == level:
            parts[-1] = f"{parts[-1][:-2]}{_mathematics(span, face)}}}$"
        else:
            parts.append(f"${{}}{_SCRIPTS[face['level']]}{{{_mathematics(span, face)}}}$")
        level = face["level"]
    joined = ""
    for part in parts:
        is_run_on = part.startswith("$") and joined.endswith("$") and not joined.endswith(r"\$")
        joined = joined[:-1] + part[1:].removeprefix("{}") if is_run_on else joined + part
    # A legend would leave out a label that begins with an underscore.
    return "\u200b" + joined if joined.startswith("_") else joined
