"""The engine's messages in Python's words.

The engine advises in the command's flags and in TOML. Here that advice becomes keywords and dicts. Whatever
may be the user's own text is matched first and kept: quotations, excerpts, keys and paths.
"""

import re

# Each begins before its backtick, so it wins over the rule that keeps quotations.
_COMMAND_PHRASES = {
    "use `--device cpu`": 'use `device="cpu"`',
    "try `--device cpu`": 'try `device="cpu"`',
    "or `--device cpu`": 'or `device="cpu"`',
    "`--device cpu` does not": '`device="cpu"` does not',
    "another `--device`": "another `device`",
    "use `--precision f64`": 'use `solver={"precision": "f64"}`',
    "or `--precision f64`": 'or `solver={"precision": "f64"}`',
    "then `--precision f64`": 'then `solver={"precision": "f64"}`',
    "use `--precision f32x2`": 'use `solver={"precision": "f32x2"}`',
    "with `--converge`": "with `converge=True`",
    "`--converge` needs": "`converge=True` needs",
    "add `--unset rare`": "pass `rare=None`",
    "add `--unset controller.period`": 'pass `controller={"period": None}`',
    "`lagrangia report` still": "`lagrangia.report` still",
    "and `lagrangia report` it": "and pass it to `lagrangia.report`",
    "only `lagrangia run`,": "only `run_to`,",
    "ask `lagrangia replay`": "ask `Study.replay`",
    # Python has no other way to these two.
    "`lagrangia examples` lists": "the shell command `python -m lagrangia examples` lists",
    "`lagrangia devices --test` makes": "the shell command `python -m lagrangia devices --test` makes",
}
_TOML_PHRASES = {
    "expected a table": "expected a dict",
    "found a table": "found a dict",
    ", or a table": ", or a dict",
    "expected an array in [ ]": "expected a list",
    "expected true or false": "expected True or False",
    "expected true, false,": "expected True, False,",
    "found true": "found True",
    "found false": "found False",
}

_SECTION = (
    "(?:system|define|parameters|signals|noise|initial|ensemble|controller|solver|events|measure|chaos"
    "|sensitivity|attractors|rare|orbits|equilibria|fit|output|plot)"
)
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_ARRAY = r"\[[^\]\n]*\]"
_INLINE_TABLE = r"\{ \w+ = (?:[^{}\n]|\{[^{}\n]*\})* \}"
# Only advice has these after an equals sign. With a number it may be a fact, such as "after t = 3".
_NO_NUMBER = rf"(?:{_STRING}|{_ARRAY}|{_INLINE_TABLE}|true\b|false\b)"
_VALUE = rf"(?:{_NO_NUMBER}|-?\d+(?:\.\d+)?(?:e-?\d+)?)"
_FILE_END = r"(?:[/\\]|\.(?:toml|csv|tsv|txt|gz|parquet|npz|json|urdf|png|svg|pdf|gif)\b)"

_KEPT = [
    r"\n    [^\n]*",  # an excerpt
    r"`[^`\n]*`",
    _STRING,
    r"\A[^\n`]*?:\d+(?::\d+)?: ",  # a place in a file
    rf"\A{_SECTION}\.[^\n`]*?: ",  # a dotted key
    r"cannot (?:read|write|open|fill|add to|use|unpack|replay a row of|tell what to write to) [^\n`]*?: ",
    r"[/\\][^,;:`\"\n]*",  # the rest of a path
]
_TOML_FORMS = [
    rf"(?<!\S)\[(?P<keyword>{_SECTION})\] (?:with )?(?P<argument>\w+ = {_VALUE})",
    rf"(?<=as in )\[(?P<example>{_SECTION})\]",
    rf"(?<![^\s(])\[\[?(?P<section>{_SECTION}(?:\.\w+)?)\]\]?(?![^,;:`\n]*{_FILE_END})(?![^\s,.;:)])",
    rf"(?P<lead>as in |such as )(?P<entry>\w+ = {_VALUE})",
    rf"(?P<verb>(?:\bstate|\badd|\bwith|\bhas|\bas|\bor|\band|;) )`(?P<quoted>\w+ = {_VALUE})`",
    rf"(?<!\S)(?P<bare>\w+ = {_NO_NUMBER})",
    rf"(?P<table>{_INLINE_TABLE})",
]


def _pattern(phrases: dict[str, str], forms: list[str]) -> re.Pattern[str]:
    return re.compile("|".join([*map(re.escape, phrases), *forms, *_KEPT]))


_PHRASES = _COMMAND_PHRASES | _TOML_PHRASES
_OF_COMMAND = _pattern(_COMMAND_PHRASES, [])
_OF_BOTH = _pattern(_PHRASES, _TOML_FORMS)
_IN_STUDY_FILE = re.compile(r"[^\n`]*?\.toml(?:\.gz)?:\d+:\d+: ")
# A run folder that the command has filled keeps its warnings, with the flag's text as their excerpt.
_IN_FLAG = re.compile(r"--(?:set|unset):\d+:\d+: ([^\n]*)\n    [^\n]*\n +\^+")
_TOML_TOKENS = re.compile(rf"{_STRING}|(\w+) = |\b(true|false)\b|(\{{ | \}})")


def _python_value(toml: str) -> str:
    def token(found: re.Match[str]) -> str:
        key, truth, brace = found.groups()
        return f'"{key}": ' if key else truth.title() if truth else brace.strip() if brace else found[0]

    return _TOML_TOKENS.sub(token, toml)


def _python_entry(toml: str) -> str:
    # Warnings advise these two with no word of their section.
    keyword = "solver=" if toml.startswith(("method = ", "precision = ")) else ""
    return f"`{keyword}{{{_python_value(toml)}}}`"


def _replacement(found: re.Match[str]) -> str:
    parts = {name: text for name, text in found.groupdict().items() if text is not None}
    if "keyword" in parts:
        return f"`{parts['keyword']}={{{_python_value(parts['argument'])}}}`"
    elif "example" in parts:
        return f"`{parts['example']}={{...}}`"
    elif "section" in parts:
        return f"`{parts['section']}`"
    elif "entry" in parts:
        return parts["lead"] + _python_entry(parts["entry"])
    elif "quoted" in parts:
        return parts["verb"] + _python_entry(parts["quoted"])
    elif "bare" in parts:
        return _python_entry(parts["bare"])
    elif "table" in parts:
        return f"`{_python_value(parts['table'])}`"
    return _PHRASES.get(found[0], found[0])


def without_flags(text: str) -> str:
    """The text with keywords in place of the command's flags."""
    return _OF_COMMAND.sub(_replacement, text)


def reworded(message: str) -> str:
    """The same, and with dicts in place of TOML unless the message points into the user's own study file."""
    if in_flag := _IN_FLAG.fullmatch(message):
        message = in_flag[1]
    return without_flags(message) if _IN_STUDY_FILE.match(message) else _OF_BOTH.sub(_replacement, message)
