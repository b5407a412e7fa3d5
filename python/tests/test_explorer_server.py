"""What the explorer's server refuses, keeps and drops."""

import json
import math
import os
import socket
import struct
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import lagrangia as lg
from conftest import command
from exploring import SMALL, SPRING, Server, run

PAGE = Path(__file__).parents[2] / "page"


def flips(points=48, **changes):
    sides = [{"input": f"initial.theta{k}", "from": -3, "to": 3, "points": points} for k in (1, 2)]
    return {"map": {"sides": sides, "column": "flip_time"}} | changes


def status(server, *request, **headers):
    with server.request(*request, **headers) as response:
        return response.status


def test_nothing_is_served_without_the_token_or_to_a_foreign_page(serve):
    server = serve(SPRING)
    assert server.path != serve(SPRING).path
    for path in ("/", "/main.js", "/view", f"/{'0' * 32}/view", server.path[:-2] + "/view", "//view"):
        assert {status(server, "GET", path), status(server, "POST", path, "{}")} == {403}
    call = ("POST", server.path + "outline", "{}")
    for host in ("example.com", f"localhost.example.com:{server.port}", "example.com@localhost", ""):
        assert status(server, *call, Host=host) == 403
    for origin in ("http://example.com", "null", "http://127.0.0.1:1"):
        assert status(server, *call, Origin=origin) == 403
    # A tunnel's end may have another port.
    assert status(server, *call, Host="localhost:1", Origin="http://localhost:1") == 200
    assert status(server, "GET", server.path + "../Cargo.toml") == 404
    for file in PAGE.iterdir():
        is_served = file.suffix in (".js", ".css", ".html", ".svg")
        assert status(server, "GET", server.path + file.name) == (200 if is_served else 404)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_it_listens_on_loopback_only(serve):
    port = f":{serve(SPRING).port:04X}"
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    listening = [
        line.split()[1] for table in tables for line in table.splitlines() if line.split()[3] == "0A"
    ]
    assert [address for address in listening if address.endswith(port)] == ["0100007F" + port]


@pytest.mark.skipif(sys.platform != "linux", reason="it stands in for xdg-open")
def test_the_browser_is_started_with_an_address_that_serves_once(tmp_path):
    (tmp_path / "xdg-open").write_text('#!/bin/sh\necho "$1" > opening && mv opening opened\n')
    (tmp_path / "xdg-open").chmod(0o755)
    server = Server(tmp_path, environment=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    try:
        deadline = time.monotonic() + 30
        while not (tmp_path / "opened").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        ticket = urlsplit((tmp_path / "opened").read_text().strip()).path
        assert ticket not in server.path
        with server.request("GET", ticket) as response:
            assert response.getheader("Location") == server.path
        assert status(server, "GET", ticket) == 403
    finally:
        server.stop()


def test_an_edited_study_reads_only_the_files_named_at_the_start(serve, tmp_path):
    for name in ("named.csv", "other.csv"):
        (tmp_path / name).write_text("t,u\n0,1\n9,1\n")
    (tmp_path / "other.toml").write_text(SPRING)
    server = serve(SPRING + '[signals.u]\nfile = "named.csv"')
    renamed = SPRING + '[signals.v]\nfile = "named.csv"\ncolumn = "u"'
    assert "outline" in server.call("outline", {"text": renamed})
    assert "outline" in server.call("outline", {"text": 'system.use = "pendulum"\nsolver.until = 1'})
    assert "error" in server.call("outline", {"study": "pendulum", "text": renamed})
    assert "no bundled study" in server.call("outline", {"study": "other.toml"})["error"]["message"]
    for name in (
        "other.csv",
        "other.toml",
        "missing.csv",
        tmp_path / "other.csv",
        ".",
        f"../{tmp_path.name}/other.csv",
    ):
        for text in (
            SPRING + f"[signals.u]\nfile = '{name}'",
            SPRING + f"[ensemble]\ntable = '{name}'",
            SPRING + f"layer = {{ file = '{name}', x = 't', y = 'u' }}",
            SPRING + f"[fit]\ndata = '{name}'\nobserve.u = 'x'\nunknown.m = [1, 2]",
            f"system.use = '{name}'\nsolver.until = 1",
            f"system.urdf = '{name}'\nsolver.until = 1",
        ):
            for call in ("outline", "view"):
                assert "reads only the files" in server.call(call, {"text": text})["error"]["message"], text


def test_files_stay_as_they_were_at_the_start(serve, tmp_path):
    (tmp_path / "base.toml").write_text(SPRING)
    server = serve('system.use = "base.toml"\nparameters.k = 1\ninitial.x = 1\nsolver.until = 2')
    (tmp_path / "base.toml").write_text(SPRING.replace("\nm = 1", "\nm = 9"))
    results = dict(server.call("replay", {"view": {}, "number": 0})["path"]["results"])
    assert results["x"] == pytest.approx(math.cos(2), abs=1e-5)


def test_a_map_keeps_a_study_out_of_its_picture_if_the_study_says_so(serve, tmp_path):
    view = flips(8)
    server = serve("double-pendulum", "--set", "plot.carry_study=false")
    (tmp_path / "map.png").write_bytes(
        server.call("export", {"view": view, "format": "png"})["piece"]["payload"]
    )
    with pytest.raises(lg.InputError, match="carries no study"):
        lg.Study(tmp_path / "map.png")


def test_a_map_warns_if_its_chains_are_not_the_studys(serve):
    server = serve("""system.rates = { x = "r + a*x - b*x^3" }\nsolver.until = 20
        parameters = { a = 1, b = 1, r = { from = -1, to = 1, points = 9, carry = true } }""")
    a, b, r, _ = (one["side"] | {"points": 9} for one in server.call("outline", {})["outline"]["inputs"])
    for sides, warns in [([a, r], False), ([a, r | {"from": 0}], True), ([a, b], True)]:
        warnings = server.call("view", {"map": {"sides": sides, "column": "x"}})["trust"]["warnings"]
        assert any("another branch" in warning for warning in warnings) == warns


def test_requests_past_the_limits_are_refused_at_once(serve):
    server = serve("double-pendulum")
    # No body is sent, so only a refusal at once ends this.
    assert status(server, "POST", server.path + "view", **{"Content-Length": str(2**20 + 1)}) == 413
    blurred = flips()
    blurred["map"]["sides"][0] |= {"from": 1, "to": 1 + 1e-15}
    for call, body, words in [
        ("view", flips(2049), "from 2 to 2048 cells"),
        ("view", blurred, "f64 cannot tell"),
        ("view", flips(values={"parameters.q": 1}), "no input `parameters.q`"),
        ("view", [1], "no view"),
        ("replay", {"view": flips(), "cell": [48, 0], "number": 0}, "no such cell"),
        ("export", {"view": {"text": SPRING.replace("= 40", "= 4e7")}, "format": "csv"}, "export the study"),
        ("save", {"text": "#", "base": 0}, "no file to save to"),
    ]:
        assert words in server.call(call, body)["error"]["message"]


def test_a_taken_port_and_a_missing_device_are_told():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = command("explore", "--no-browser", "--port", port)
        assert outcome.returncode == 2 and f"port {port} is taken" in outcome.stderr
        with pytest.raises(lg.InputError, match="is taken"):
            lg.explore(port=port, browser=False)
    outcome = command("explore", "--no-browser", "--device", "gpu:no such card")
    assert outcome.returncode != 0 and "adapter" in outcome.stderr


def test_previews_come_first_and_the_last_picture_has_runs_bits(serve, tmp_path, device):
    server = serve("double-pendulum", device=device)
    view = flips(160, values={"parameters.m2": 1.5})
    maps = [message for message in server.messages("view", view) if message["kind"] == "map"]
    sizes = [message["sides"][0]["points"] for message in maps]
    assert sizes == sorted(set(sizes)) and sizes[0] <= 40 and sizes[-1] == 160
    assert [message["is_preview"] for message in maps] == [size < 160 for size in sizes]
    (tmp_path / "view.toml").write_bytes(
        server.call("export", {"view": view, "format": "toml"})["piece"]["payload"]
    )
    times = struct.unpack_from(f"<{160**2}d", maps[-1]["payload"])
    assert [repr(time) for time in times] == [
        repr(float(row["flip_time"] or "nan")) for row in run(tmp_path / "view.toml", device=device)
    ]


def test_sliders_and_moves_compile_nothing(serve, device):
    server = serve("double-pendulum", *SMALL, device=device)
    assert server.call("view", flips())["trust"]["compiled"] == 1
    for points, name, value in [(48, "g", 9), (48, "g", 3.5), (32, "m1", 2), (48, "l2", 0.75)]:
        assert (
            server.call("view", flips(points, values={f"parameters.{name}": value}))["trust"]["compiled"] == 0
        )


def test_work_for_a_view_that_was_left_is_dropped(serve):
    # Each of these would take minutes, and together they would hold every thread that calls have.
    server = serve("double-pendulum", "--set", "solver.until=100")
    for points in range(2000, 2020):
        with server.request("POST", server.path + "view", json.dumps(flips(points))) as response:
            assert response.read(8)
    assert "gallery" in server.call("gallery", None)


@pytest.mark.parametrize(
    "name",
    ["standard-map", "duffing-hysteresis", "kramers", "stick-slip", "pid-arm", "kapitza-theory", "chain"],
)
def test_a_replay_has_runs_bits_for_each_kind_of_study(serve, tmp_path, name):
    server = serve(name)
    outline = server.call("outline", {})["outline"]
    inputs = sorted(outline["inputs"], key=lambda one: (not one["is_swept"], one["key"].startswith("param")))
    sides = [one["side"] | {"points": points} for one, points in zip(inputs, (3, 4), strict=False)]
    view = {"map": {"sides": sides, "column": outline["columns"][0], "samples": 2}}
    assert server.call("view", view)["trust"]["verdict"] == "agrees"
    path = server.call("replay", {"view": view, "cell": [2, 1], "number": 0})["path"]
    (tmp_path / "view.toml").write_bytes(
        server.call("export", {"view": view, "format": "toml"})["piece"]["payload"]
    )
    results = dict(path["results"])
    row = run(tmp_path / "view.toml")[results["index"]]
    for component, _ in path["names"]:
        assert results[component] == float(row[component])
