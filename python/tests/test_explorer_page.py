"""The explorer's editor, exports, figures, gallery and manners, in a browser."""

import json
import math
import re
import struct
import zipfile

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

import lagrangia as lg
from conftest import command
from exploring import SPRING, number, rows_of, run

CLOUD = """\
system = { coordinates = ["x"], lagrangian = "x'^2/2 - k*x^2/2" }
parameters.k = 1
initial.x = { normal = [1, 0.1] }
ensemble.samples = 500
solver.until = 20
events.tick = { every = 1, record = 20 }
"""


def test_a_mistake_is_marked_and_keeps_the_last_good_picture(serve, visit):
    page = visit(serve(SPRING).address).finished()
    before = page.value_at(0.01, 0.99)
    page.edit("k*x^2/2", "k*x^2/2 + kk")
    for _ in range(2):
        expect(page["#mistake"]).to_contain_text("Line 5: system.potential: ")
        expect(page["#marks mark"]).to_have_text("kk")
        assert page.finished().value_at(0.01, 0.99) == before
        page.page.reload()
    page.edit("k*x^2/2 + kk", "2*k*x^2")
    assert number(page.adopted().value_at(0.01, 0.99)) == pytest.approx(2 * math.cos(4), abs=1e-4)
    expect(page["#mistake"]).to_be_empty()
    page["#revert"].click()
    assert page.adopted().value_at(0.01, 0.99) == before


def test_a_view_that_cannot_run_keeps_the_last_good_picture(serve, visit):
    study = SPRING.replace("[parameters]", "[parameters]\nh = 0.01").replace(
        "until = 2", 'until = 2\ndt = "h"'
    )
    page = visit(serve(study).address).finished()
    before = page.value_at(0.5, 0.5)
    page.set("Value of h", -1)
    expect(page["#notice"]).to_contain_text("solver.dt")
    expect(page["#verdict"]).to_contain_text("the last good picture")
    assert page.value_at(0.5, 0.5) == before
    page.page.get_by_role("button", name="Reset h").click()
    expect(page.finished()["#notice"]).to_be_hidden()


def test_the_file_changes_only_on_the_users_word(serve, visit, tmp_path):
    file, written = tmp_path / "study.toml", SPRING.replace("\n", "\r\n")
    server = serve(written)
    page, earlier = (visit(server.address).finished() for _ in range(2))
    page.set("Value of m", 2)
    page.edit("until = 2", "until = 3 # später")
    page.adopted()
    assert file.read_bytes() == written.encode()
    page["#save"].click()
    expect(page["#notice"]).to_contain_text("Saved to study.toml")
    assert file.read_bytes() == written.replace("until = 2", "until = 3 # später").encode()

    # A page that was opened before the save must not undo it, and a later one starts from it.
    earlier.edit("until = 2", "until = 5")
    earlier.adopted()["#save"].click()
    expect(earlier["#notice"]).to_contain_text("has changed since this edit began")
    assert "# später" in visit(server.address).finished()["#text"].input_value()

    file.write_text("# Changed in another editor.")
    page.edit("until = 3", "until = 4")
    page["#save"].click()
    expect(page["#notice"]).to_contain_text("has changed since this edit began")
    page.page.reload()
    page["#show-editor"].click()
    page["#save"].click()
    expect(page["#notice"]).to_contain_text("has changed since this edit began")
    assert file.read_text() == "# Changed in another editor."


def test_a_reload_follows_the_file(serve, visit, tmp_path):
    page = visit(serve(SPRING).address).finished()
    for until in (3, "3 +", 4, 2):
        (tmp_path / "study.toml").write_text(SPRING.replace("until = 2", f'until = "{until}"'))
        page.page.reload()
        if until == "3 +":
            expect(page["#mistake"]).to_contain_text("solver.until")
            continue
        if until == 4:
            # The mistake is now an edit in the page.
            page["#revert"].click()
            expect(page["#text"]).to_have_value(re.compile('until = "4"'))
        assert number(page.adopted().value_at(0.01, 0.01)) == pytest.approx(math.cos(until), abs=1e-4)


def test_no_digit_is_hidden_in_odd_units(serve, visit):
    page = visit(serve(SPRING.replace("\nm = 1", "\nm = 1e12").replace("until = 2", "until = 2e6")).address)
    expect(page.finished().page.get_by_label("Value of m")).to_have_value("1e12")
    page.set("Value of m", "1.23456789012e12")
    for _ in range(36):
        page.canvas.press("+")
    assert page.finished().value_at(0.1, 0.5) != page.value_at(0.9, 0.5)
    assert page["#controls input[type=text]"].evaluate_all(
        "all => all.every(one => one.scrollWidth <= one.clientWidth)"
    )
    page.set("Value of m", 0)
    expect(page.finished()["#verdict"]).to_contain_text("No trajectory has a result")


def test_exports_are_what_run_writes_for_the_exported_study(serve, visit, tmp_path):
    (tmp_path / "push.csv").write_text("t,push\n0,0\n1,1\n3,0\n")
    study = SPRING.replace(
        "\n[parameters]", 'forces = { x = "push" }\n[signals.push]\nfile = "push.csv"\n[parameters]'
    )
    page = visit(serve(study).address).finished()
    page.canvas.press("+")
    page.set("Value of m", 1.5)
    exported = page.finished().export("TOML")
    assert rows_of(page.export("CSV")) == run(exported)
    assert command("run", exported, "--device", "cpu", "-o", tmp_path / "run.png").returncode == 0
    assert np.array_equal(imread(page.export("PNG")), imread(tmp_path / "run.png"))
    assert page.export("PDF").read_bytes().startswith(b"%PDF")
    assert page.export("Parquet").read_bytes().startswith(b"PAR1")


def test_a_study_with_no_grid_shows_figures_and_statistics(serve, visit, tmp_path):
    page = visit(serve(CLOUD).address).finished()
    figures = page["#figures img"]
    expect(figures).to_have_count(4)
    assert figures.evaluate_all("images => images.every(image => image.naturalWidth > 500)")
    before = figures.first.get_attribute("src")
    page.set("Value of k", 2)
    expect(figures.first).not_to_have_attribute("src", before)
    rows = page.finished().run_export()
    mean = json.loads((tmp_path / "downloads/run.json").read_text())["statistics"]["x"]["mean"]
    shown = page["#tables tr"].filter(has=page.page.get_by_role("cell", name="x", exact=True)).locator("td")
    assert float(shown.nth(2).inner_text()) == pytest.approx(mean, rel=1e-3)
    assert mean == pytest.approx(math.cos(20 * 2**0.5), abs=0.02)
    with zipfile.ZipFile(page.export("CSV")) as archive:
        assert {"study-view.csv", "study-view.tick.csv"} <= set(archive.namelist())

    page.set("Index", 7)
    assert float(page.results()["x"]) == float(rows[7]["x"])
    page["#show-map"].click()
    expect(page.finished()["#readout strong"]).to_contain_text("x = ")
    # The start is now an axis, so nothing is left to draw.
    expect(page["#failures"]).to_have_text("none of 9,216")
    page.page.mouse.click(*page.at(0.5, 0.5))
    assert float(page.results()["x_start"]) == pytest.approx(1, abs=0.1)


def test_the_gallery_opens_with_no_study_and_by_keyboard(serve, visit):
    page = visit(serve().address)
    expect(page["#cards a"]).to_have_count(len(command("examples").stdout.splitlines()))
    page["#search"].fill("mass-spring")
    page.page.keyboard.press("Tab")
    page.page.keyboard.press("Enter")
    expect(page.finished()["h1"]).to_have_text("mass-spring")
    page.page.go_back()
    expect(page["#gallery"]).to_be_visible()


def test_light_and_dark(serve, visit):
    page = visit(serve(SPRING).address, color_scheme="dark").finished()
    expect(page["body"]).to_have_css("background-color", "rgb(19, 22, 25)")
    page["#theme"].click()
    page.page.reload()
    expect(page["body"]).to_have_css("background-color", "rgb(244, 245, 247)")


def test_names_and_messages_stay_text(serve, visit):
    markup = "<b id=planted>bold</b>"
    study = SPRING.replace("Where does a spring end?", markup)
    page = visit(serve(f'{study}title = "{markup}"\ncolor_label = "{markup}"\nx_label = "{markup}"').address)
    for selector in ("#question", "#map-title", "#bar", "#map-frame", "#readout"):
        expect(page.finished()[selector]).to_contain_text(markup)
    page.edit("until = 2", f'until = 2\n"{markup}" = 1')
    expect(page["#mistake"]).to_contain_text(markup)
    assert page["#planted"].count() == 0


def test_a_stopped_server_is_told_and_edits_survive(serve, visit):
    server = serve(SPRING)
    page = visit(server.address).finished()
    assert server.stop() == 0
    page.edit("until = 2", "until = 3")
    expect(page["#notice"]).to_contain_text("server does not answer")
    assert "until = 3" in page["#text"].input_value()
    with page.page.expect_download() as download:
        page["#download"].click()
    assert "until = 3" in download.value.path().read_text()
    page.page.goto(serve(SPRING).address + "#" + page.page.url.split("#")[1])
    assert number(page.adopted().value_at(0.01, 0.01)) == pytest.approx(math.cos(3), abs=1e-4)


def test_python_explores_a_study_with_arrays_in_a_notebooks_frame(spring, visit, tmp_path):
    study = lg.Study(spring, ensemble={"table": {"x": [1.0, 2.0, 3.0]}})
    with lg.explore(study, device="cpu", browser=False) as explorer:
        assert f'<iframe src="{explorer.address}"' in explorer._repr_html_()
        page = visit(explorer.address).finished()
        page.set("Value of k", 4)
        with zipfile.ZipFile(page.finished().export("CSV")) as archive:
            archive.extractall(tmp_path)
        ends = [float(row["x"]) for row in rows_of(tmp_path / "study-view.csv")]
        assert ends == pytest.approx([start * math.cos(4) for start in (1, 2, 3)], abs=1e-9)
        page["#export summary"].click()
        page.page.get_by_role("button", name="TOML").click()
        expect(page["#notice"]).to_contain_text("arrays from a program")

        (tmp_path / "notebook.html").write_text(explorer._repr_html_())
        page.page.goto((tmp_path / "notebook.html").as_uri())
        expect(page.page.frame_locator("iframe").locator("#verdict")).to_contain_text("Agrees")
    assert repr(explorer) == "<Explorer, stopped>"


def test_a_faulty_device_is_shown_and_edits_survive(serve, visit):
    """Only `tests/suite/explorer.rs` can plant such faults in a server, so its messages are planted here."""
    server = serve(SPRING)
    page = visit(server.address).finished()

    def answer_with(*headers):
        encoded = [json.dumps(header).encode() for header in headers]
        body = b"".join(struct.pack("<II", len(header), 0) + header for header in encoded)
        page.page.route("**/view", lambda route: route.fulfill(body=body), times=1)

    trust = server.call("view", {})["trust"] | {"payload": None, "verdict": "disagrees"}
    answer_with(trust, {"kind": "end"})
    page.set("Value of m", 2)
    expect(page["#verdict.disagrees"]).to_contain_text("Disagrees with the f64 reference")

    answer_with({"kind": "error", "message": "the device was lost", "place": None})
    page.edit("until = 2", "until = 3")
    expect(page["#notice"]).to_contain_text("the device was lost")
    page.page.get_by_role("button", name="Try again").click()
    assert number(page.finished().value_at(0.01, 0.01)) == pytest.approx(math.cos(3 / 2**0.5), abs=1e-4)
