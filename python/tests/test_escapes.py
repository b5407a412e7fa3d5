"""Control characters in a study are spelt out, and long lists arrive whole."""

import numpy as np
import pytest

import lagrangia as lg

RAW = "\x1b]0;\x07\x9b\u202e"
SPELT = r"\u001b]0;\u0007\u009b\u202e"


@pytest.mark.parametrize(
    "sections",
    [{"solver": {RAW: 1}}, {"parameters": {RAW: object()}}, {"ensemble": {"table": RAW + ".csv"}}],
)
def test_an_exception_spells_out_control_characters(spring, sections):
    with pytest.raises(lg.InputError) as caught:
        lg.Study(spring, **sections)
    assert SPELT in str(caught.value) and "\x1b" not in str(caught.value)


def test_a_warning_spells_them_out(tmp_path):
    study = "[system]\nrates = { x = '-x' }\n[solver]\nuntil = 1\n[parameters]\nidle = 1 # \x9b\u202e"
    (tmp_path / "study.toml").write_text(study, encoding="utf-8")
    with pytest.warns(lg.StudyWarning, match=r"# \\u009b\\u202e"):
        lg.Study(tmp_path / "study.toml")


@pytest.mark.parametrize(
    "make", [np.asarray, list, tuple, lambda numbers: np.float32(numbers), lambda _: range(1, 301)]
)
def test_a_long_list_of_any_kind_is_an_axis(spring, make):
    numbers = np.arange(1.0, 301)
    solution = lg.Study(spring, initial={"x": lg.values(make(numbers))}).run(device="cpu")
    assert np.array_equal(solution["x_start"], numbers)


@pytest.mark.parametrize("odd", [np.nan, 10**400, None])
def test_one_odd_value_in_a_long_list_is_refused(spring, odd):
    with pytest.raises(lg.InputError, match="300"):
        lg.Study(spring, initial={"x": lg.values([1.0] * 299 + [odd])})
