"""Messages name Python's arguments, and leave the user's own text alone."""

import pathlib
import re

import pytest

import lagrangia as lg
from conftest import command
from lagrangia._wording import reworded

SOURCE = pathlib.Path(__file__).parents[2] / "src"
# Python reaches none of these files' messages.
OF_THE_COMMAND = ("cli/", "bench/", "run/search.rs", "run/self_test.rs", "backend/", "kernel/")
FOREIGN = re.compile(
    r"(?<!devices )(?<![\w-])--[a-z]|`-o\b|`lagrangia [a-z]"
    r"|(?<![\w\]])\[\[?(system|define|parameters|signals|noise|initial|ensemble|controller|solver|events|measure"
    r"|chaos|sensitivity|attractors|rare|orbits|equilibria|fit|output|plot)[\].]"
    r'|\w = ["\[{]|= (true|false)|as in \w+ = '
)


def engine_sentences():
    """The engine's string literals of several words, with `1` for whatever they format."""
    for file in sorted(SOURCE.rglob("*.rs")):
        name = file.relative_to(SOURCE).as_posix()
        is_of_gpu = name in ("backend/gpu/context.rs", "backend/gpu/program.rs")
        if name.endswith("tests.rs") or (name.startswith(OF_THE_COMMAND) and not is_of_gpu):
            continue
        code = file.read_text(encoding="utf-8").split("#[cfg(test)]\nmod tests {")[0]
        for found in re.finditer(
            r"""//[^\n]*|\.expect\("[^"]*"|'\\?"'|"((?:[^"\\]|\\.)*)\"""", code, re.DOTALL
        ):
            text = re.sub(r"\\\n\s*", "", found[1] or "").replace('\\"', '"')
            text = re.sub(r"(?<!\{)\{[\w:.?$]*\}", "1", text).replace("{{", "{").replace("}}", "}")
            if len(text.split()) > 1 and "\\n" not in text:
                yield name, text.replace("{ 1 }", "{ a = 1 }")


def test_no_sentence_of_the_engine_keeps_a_flag_or_toml():
    foreign = [(name, text) for name, text in engine_sentences() if FOREIGN.search(text)]
    # An example by itself is what `Item::require` puts after "as in".
    examples = [(name, f"as in {text}" if re.match(r"\w+ = ", text) else text) for name, text in foreign]
    assert len(examples) > 100
    assert [(name, text) for name, text in examples if FOREIGN.search(reworded(text))] == []


@pytest.mark.parametrize(
    "sections, words",
    [
        ({"solver": None}, '`solver` is missing; add it, as in `solver={"until": 10}`'),
        ({"system": {"lagrangian": "x'^2 - q*x"}}, "give it a value in `parameters` or `define`"),
        ({"parameters": {"k": lg.normal(1, 0.1)}}, 'add `ensemble={"samples": 1000}`'),
        ({"initial": {"x": lg.energy(1)}}, 'as in `{"x_dot": {"energy": 1}}`'),
        ({"rare": {"when": "x > 5"}}, 'as in `{"m": {"normal": [1, 0.1]}}`'),
        ({"measure": {"d": "separation()"}}, 'needs `chaos={"twin": {"x": 1e-6}}`'),
        ({"output": {"cells": 1}}, "expected True or False, found 1"),
    ],
)
def test_advice_is_in_keywords_and_dicts(spring, sections, words):
    with pytest.raises(lg.InputError, match=re.escape(words)):
        lg.Study(spring, **sections)


def test_a_warning_and_the_summary_name_keywords():
    chaos = {"twin": {"x": 1e-9}}
    solver = {"until": 1, "precision": "f32"}
    with pytest.warns(lg.StudyWarning) as heard:
        solution = lg.Study(system={"rates": {"x": "-x"}}, initial={"x": 1}, solver=solver, chaos=chaos).run()
    messages = [str(warning.message) for warning in heard]
    assert any('`solver={"precision": "f64"}`' in message for message in messages)
    assert messages == solution.summary["warnings"] and "--" not in solution._repr_html_()


@pytest.mark.parametrize("source", ["pendulum", None])
def test_a_bundled_study_shows_no_place_in_its_text(source):
    sections = {} if source else {"system": {"use": "pendulum"}, "solver": {"until": 1}}
    with pytest.raises(lg.InputError) as refusal:
        lg.Study(
            source, **sections, parameters={"g": "g"} if source is None else {"g": None}, define={"l": 1}
        )
    assert not re.search(r":\d+:\d+| = ", str(refusal.value))


def test_a_folder_that_the_command_filled_shows_no_flag(spring, tmp_path):
    (tmp_path / "s.toml").write_text(spring.to_toml())
    line = ["run", "s.toml", "--device", "cpu", "--set", "ensemble.samples=2", "-o", "run/"]
    assert "--set:1:1" in command(*line, cwd=tmp_path).stderr
    with pytest.warns(lg.StudyWarning, match=r"\Aensemble.samples: nothing is random[^\n]*\Z"):
        lg.Solution.open(tmp_path / "run")


@pytest.mark.parametrize("text", ["a [initial] b", "--set", "use --device cpu", "as in dt = 0.01", "n = [1]"])
def test_the_users_own_text_stays(spring, text, tmp_path):
    for mistake in [
        lambda: lg.Study(spring, solver={"method": text}),
        lambda: lg.Study(spring, measure={"m": f"x + {text}"}),
        lambda: lg.Study(spring, ensemble={"table": f"{text}.csv"}),
        lambda: lg.Study(tmp_path / f"{text} .toml"),
        lambda: lg.Solution.open(text),
        lambda: spring.run(device=text),
        lambda: spring.run(device="cpu")[text],
    ]:
        with pytest.raises(lg.InputError, match=re.escape(text)):
            mistake()
