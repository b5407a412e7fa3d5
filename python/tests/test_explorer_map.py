"""The explorer's map, sliders and replays, in a browser."""

import json
import math

import pytest
from playwright.sync_api import expect

from exploring import SMALL, SPRING, number, run


def test_the_value_under_the_pointer_is_runs(serve, visit, tmp_path, device):
    page = visit(serve(SPRING, device=device).address).finished()
    rows = run(tmp_path / "study.toml", device=device)
    for across, up in [(0, 0), (39, 0), (17, 22), (39, 29)]:
        row = rows[30 * across + up]
        shown = number(page.value_at((across + 0.5) / 40, (up + 0.5) / 30))
        assert shown == float(f"{float(row['x']):.6e}")
        assert shown == pytest.approx(float(row["x_start"]) * math.cos(2 * float(row["k"]) ** 0.5), abs=1e-4)
        inputs = [number(text) for text in page["#readout > span:not(.muted)"].all_inner_texts()]
        assert inputs == pytest.approx([float(row["k"]), float(row["x_start"])], abs=1e-3)


def test_axes_and_colours_stand_where_their_values_do(serve, visit):
    page = visit(serve(SPRING.replace('color = "x"', 'color = "k"')).address).finished()
    box = page.canvas.bounding_box()
    tick = page["#map-frame .across.ticks > span"].get_by_text("3", exact=True).bounding_box()
    assert (tick["x"] + tick["width"] / 2 - box["x"]) / box["width"] == pytest.approx(26.5 / 40, abs=0.003)
    assert page["#map-frame .axis-label"].all_inner_texts() == ["k", "initial x"]
    expect(page["#bar .ticks > span"].first).to_be_visible()
    # The ends of viridis.
    read = "(c, share) => [...c.getContext('2d').getImageData(share*c.width, c.height/4, 1, 1).data]"
    assert page.canvas.evaluate(read, 0.01) == pytest.approx([68, 1, 84, 255], abs=3)
    assert page.canvas.evaluate(read, 0.99) == pytest.approx([253, 231, 37, 255], abs=3)


def test_mouse_and_keys_pan_and_zoom_and_the_history_follows(serve, visit):
    page = visit(serve(SPRING).address).finished()
    mouse, width, height = page.page.mouse, 3 * 40 / 39, 30 / 29
    mouse.move(*page.at(0.5, 0.5))
    mouse.down()
    mouse.move(*page.at(0.25, 0.6), steps=5)
    mouse.up()
    dragged = page.sides()
    assert dragged == pytest.approx(
        [1 + width / 4, 4 + width / 4, 40, 1 - height / 10, 2 - height / 10, 30], abs=0.01
    )
    assert page["#pins > li"].count() == 0

    before = number(page.finished().value_at(0.31, 0.71))
    mouse.wheel(0, -240)
    zoomed = page.sides()
    assert zoomed[1] - zoomed[0] == pytest.approx(1.5)
    assert number(page.finished().value_at(0.31, 0.71)) == pytest.approx(before, abs=0.05)

    page.canvas.press("ArrowRight")
    page.canvas.press("-")
    by_keys = page.sides()
    assert by_keys[1] - by_keys[0] == pytest.approx(3)
    assert sum(by_keys[:2]) - sum(zoomed[:2]) == pytest.approx(2 * width / 20)

    shown = page.finished().value_at(0.4, 0.4)
    page.page.go_back()
    assert page.sides() == zoomed
    page.page.go_back()
    assert page.sides() == dragged
    expect(page["#across-from"]).to_have_value(f"{dragged[0]:.4g}")
    page.page.go_forward()
    page.page.go_forward()
    page.page.reload()
    assert page.finished().value_at(0.4, 0.4) == shown
    page.canvas.press("Home")
    assert page.sides() == [1, 4, 40, 1, 2, 30]


def test_fingers_pinch_and_tap_in_a_narrow_window(serve, visit):
    page = visit(serve(SPRING).address, viewport={"width": 360, "height": 740}, has_touch=True).finished()
    session = page.page.context.new_cdp_session(page.page)

    def touch(kind, *places):
        points = [dict(zip("xy", page.at(*place), strict=True), id=k) for k, place in enumerate(places)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    touch("touchStart", (0.4, 0.5), (0.6, 0.5))
    touch("touchMove", (0.3, 0.5), (0.7, 0.5))
    touch("touchMove", (0.1, 0.5), (0.9, 0.5))
    touch("touchEnd")
    assert page.sides() == pytest.approx([2.125, 2.875, 40, 1.375, 1.625, 30], abs=0.01)
    page.page.touchscreen.tap(*page.at(0.5, 0.5))
    assert float(page.results()["k"]) == pytest.approx(2.5, abs=0.03)
    for selector in ("#map canvas", "#bar", "#verdict", "#horizon", "#export"):
        expect(page[selector]).to_be_in_viewport(ratio=0.99)
    assert page.page.evaluate("[document.body, workspace].every(part => part.scrollWidth <= 360)")


def test_a_slow_map_sharpens_and_is_not_vouched_for_meanwhile(serve, visit):
    page = visit(serve("double-pendulum", "--set", "solver.until=400").address)
    expect(page["#readout"]).to_contain_text("not yet checked")
    expect(page["#verdict"]).to_contain_text("not yet checked")
    coarse = page.pixels("#map canvas")
    while page.pixels("#map canvas") == coarse:
        page.page.wait_for_timeout(50)
    expect(page["#stage"]).to_have_attribute("data-state", "running")


def test_the_user_picks_the_inputs_and_the_column(serve, visit):
    page = visit(serve(SPRING).address).finished()
    page["#across"].select_option("parameters.m")
    page["#column"].select_option("x_dot")
    page.set("Value of k", 9)
    page.set("Last value across", 3)
    rows = page.finished().run_export()
    assert len(rows) == 1200 and {row["k"] for row in rows} == {"9.0"}
    last = rows[-1]
    assert (float(last["m"]), float(last["x_start"])) == (3, 2)
    shown = number(page.value_at(0.999, 0.999))
    assert shown == float(f"{float(last['x_dot']):.6e}")
    assert shown == pytest.approx(-2 * 3**0.5 * math.sin(2 * 3**0.5), abs=1e-3)


def test_the_precision_rises_with_the_zoom(serve, visit, device):
    page = visit(serve("double-pendulum", *SMALL, "--precision", "f32", device=device).address).finished()
    expect(page["#device"]).to_contain_text("in f32")
    page.canvas.press("ArrowRight")
    for _ in range(24):
        page.canvas.press("+")
    expect(page.finished()["#precision-note"]).to_contain_text("the precision has risen to f64")
    expect(page["#device"]).to_contain_text("in f64")
    page.canvas.press("Enter")
    rows = page.run_export(device)
    assert len({row["theta1"] for row in rows}) == len(rows)
    replayed = page.results()
    assert float(replayed["theta1"]) == float(rows[int(replayed["index"])]["theta1"])
    for _ in range(40):
        page.canvas.press("+")
    expect(page.finished()["#precision-note"]).to_contain_text("as far as f64 resolves")


def test_a_replay_is_the_cells_own_chaotic_trajectory(serve, visit, device):
    server = serve(
        "double-pendulum", *SMALL, "--unset", "events.flip.stop", "--set", "solver.until=40", device=device
    )
    page = visit(server.address, reduced_motion="reduce").finished()
    page.page.get_by_label("g", exact=True).press("ArrowRight")
    page.page.mouse.click(*page.finished().at(44.5 / 48, 33.5 / 40))
    replayed = page.results()
    assert int(replayed["index"]) == 44 * 40 + 33
    row = page.run_export(device)[44 * 40 + 33]
    assert float(row["g"]) == 9.9
    for name in ("theta1", "theta2_dot", "flip_time"):
        assert float(replayed[name]) == float(row[name])
    expect(page["#pins > li"]).to_contain_text("horizon: t = ")


def test_replays_play_scrub_and_are_compared(serve, visit):
    page = visit(serve(SPRING).address, reduced_motion="reduce").finished()
    page.page.mouse.click(*page.at(0.01, 0.01))
    page.results()
    canvases = ("#mechanism", "#series canvas", "#phase canvas")
    at_start = [page.pixels(canvas) for canvas in canvases]
    page["#scrub"].fill("0.5")
    expect(page["#time"]).to_have_text("t = 1")
    assert all(page.pixels(canvas) != before for canvas, before in zip(canvases, at_start, strict=True))
    page["#play"].click()
    expect(page["#time"]).to_have_text("t = 2")
    expect(page["#play"]).to_have_text("Play")

    page.page.get_by_role("button", name="Pin", exact=True).click()
    page.set("Value of m", 4)
    page.page.mouse.click(*page.finished().at(0.5, 0.5))
    page.page.mouse.click(*page.at(0.99, 0.99))
    for _ in range(2):
        expect(page["#pins > li"]).to_have_count(2)
        ends = [float(page.results(k)["x"]) for k in range(2)]
        assert ends == pytest.approx([math.cos(2), 2 * math.cos(2)], abs=1e-4)
        page.page.reload()
    page.results()
    has_color = """(canvas, color) => new Uint32Array(canvas.getContext('2d')
        .getImageData(0, 0, canvas.width, canvas.height).data.buffer).includes(color)"""
    page["#scrub"].fill("0.3")
    assert all(page["#series canvas"].evaluate(has_color, color) for color in (0xFF005ED5, 0xFFB27200))
    page["#pins > li"].first.get_by_role("button", name="Remove").click()
    expect(page["#pins > li"]).to_have_count(1)


def test_trust_is_that_of_the_present_view(serve, visit, tmp_path):
    study = """system.rates = { x = "a*x^2" }\nparameters.a = { from = -1, to = 1, points = 20 }
        initial.x = { from = 0.1, to = 3, points = 20 }\nsolver.until = 1"""
    page = visit(serve(study).address).finished()
    run(tmp_path / "study.toml")
    summary = json.loads((tmp_path / "run.json").read_text())
    expect(page["#verdict"]).to_contain_text("Agrees")
    expect(page["#device"]).to_contain_text(summary["devices"][0]["name"])
    assert page["#warnings li"].all_text_contents() == summary["warnings"] != []
    failed = {name: count for name, count in summary["status"].items() if count and name != "finished"}
    expect(page["#failures"]).to_have_text(
        ", ".join(f"{count} {name}" for name, count in failed.items()) + " of 400"
    )
    assert page.value_at(0.99, 0.99) == "failed"
    page.set("Last value across", -0.1)
    expect(page.finished()["#failures"]).to_have_text("none of 400")
    expect(page["#warnings li"]).to_have_count(0)
    expect(page["#horizon"]).to_contain_text("the whole run")


def test_basins_are_named_under_the_pointer(serve, visit):
    study = """system.rates = { x = "x - x^3", y = "-y" }\nsolver.until = 40
        initial = { x = { from = -2, to = 2, points = 16 }, y = { from = -1, to = 1, points = 8 } }\n"""
    page = visit(serve(study + "attractors.after = 30").address).finished()
    rows = page.run_export()
    for across, row in [(0.01, rows[0]), (0.99, rows[-8])]:
        assert page.value_at(across, 0.01).startswith(f"{float(row['attractor']):.0f}: ")
    stops = (
        'events = { left = { when = "x < -0.5", stop = true }, right = { when = "x > 0.5", stop = true } }'
    )
    page = visit(serve(study + stops).address).finished()
    page["#column"].select_option("stopped_by")
    assert [page.finished().value_at(across, 0.5).split(",")[0] for across in (0.45, 0.55)] == [
        "left",
        "right",
    ]


def test_each_trajectory_of_a_cell_can_be_replayed(serve, visit, tmp_path):
    (tmp_path / "masses.csv").write_text("m\n1\n4\n")
    page = visit(serve(SPRING + '[ensemble]\ntable = "masses.csv"').address).finished()
    assert number(page.value_at(0.01, 0.01)) == pytest.approx((math.cos(2) + math.cos(1)) / 2, abs=1e-4)
    page.page.mouse.click(*page.at(0.01, 0.01))
    expect(page["#pins summary"]).to_contain_text("number 0 of the cell's 2")
    page.set("Number", 1)
    assert float(page.results()["x"]) == pytest.approx(math.cos(1), abs=1e-4)
