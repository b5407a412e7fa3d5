"""Starts real explorers, and drives them as a user and as the page do."""

import contextlib
import csv
import http.client
import json
import re
import struct
import subprocess
import sys
import time
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

# x = a cos(sqrt(k) t) + v sin(sqrt(k) t)/sqrt(k), where a is its start.
SPRING = """\
# Where does a spring end?
[system]
coordinates = ["x"]
particles = [{ mass = "m", position = ["x", 0] }]
potential = "k*x^2/2"

[parameters]
m = 1
k = { from = 1, to = 4, points = 40 }

[initial]
x = { from = 1, to = 2, points = 30 }

[solver]
until = 2

[[plot]]
kind = "map"
color = "x"
"""
SMALL = ("--set", "initial.theta1.points=48", "--set", "initial.theta2.points=40")
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


class Server:
    def __init__(self, folder, *arguments, environment=None):
        line = [sys.executable, "-m", "lagrangia", "explore", *map(str, arguments)]
        self.process = subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True, env=environment)
        self.address = self.process.stdout.readline().strip()
        assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[0-9a-f]{32}/", self.address)
        self.port, self.path = urlsplit(self.address).port, urlsplit(self.address).path

    def stop(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(30)

    @contextlib.contextmanager
    def request(self, method, path, body=None, **headers):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        ) as connection:
            connection.request(method, path, body, headers)
            yield connection.getresponse()

    def messages(self, name, body):
        with self.request("POST", self.path + name, json.dumps(body)) as response:
            assert response.status == 200
            while lengths := response.read(8):
                header, payload = (response.read(length) for length in struct.unpack("<II", lengths))
                yield json.loads(header) | {"payload": payload}

    def call(self, name, body):
        """The last message of each kind."""
        return {message["kind"]: message for message in self.messages(name, body)}


class Page:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.canvas = page.locator("#map canvas")

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def finished(self):
        expect(self["#stage"]).to_have_attribute("data-state", "finished")
        return self

    def set(self, label, text):
        self.page.get_by_label(label, exact=True).fill(str(text))
        self.page.keyboard.press("Enter")

    def edit(self, old, new):
        self["#show-editor"].click()
        text = self["#text"].input_value()
        assert old in text
        self["#text"].fill(text.replace(old, new))

    def adopted(self):
        """Waits until the editor's text has become the study, and has run."""
        self.page.wait_for_url(lambda url: "draft=" not in url)
        return self.finished()

    def keys(self):
        # The address follows a gesture with a short delay.
        time.sleep(0.45)
        return parse_qs(urlsplit(self.page.evaluate("location.href")).fragment)

    def sides(self):
        """From, to and points, across and then up."""
        keys = self.keys()
        return [float(number) for name in ("across", "up") for number in keys[name][0].split("*")[1:]]

    def at(self, across, up):
        """The pixel at these shares of the map."""
        self.canvas.scroll_into_view_if_needed()
        box = self.canvas.bounding_box()
        return box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]

    def value_at(self, across, up):
        self.page.mouse.move(*self.at(across, up))
        return self["#readout strong"].inner_text()

    def pixels(self, selector):
        return self[selector].evaluate("canvas => canvas.toDataURL()")

    def results(self, position=-1):
        """A replayed trajectory's row."""
        pin = self["#pins > li"].nth(position)
        expect(pin).to_contain_text("Agrees")
        return {
            row.locator("th").text_content(): row.locator("td").text_content()
            for row in pin.locator("tr").all()
        }

    def export(self, name):
        self["#export summary"].click()
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=name, exact=True).click()
        path = self.folder / "downloads" / download.value.suggested_filename
        download.value.save_as(path)
        return path

    def run_export(self, device="cpu"):
        """The rows that `run` gives for the exported study."""
        return run(self.export("TOML"), device=device)


def number(text):
    return float(text.split("= ")[-1].replace("−", "-"))


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def run(study, device="cpu"):
    line = [
        sys.executable,
        "-m",
        "lagrangia",
        "run",
        study,
        "--device",
        device,
        "-o",
        "run.csv",
        "-o",
        "run.json",
    ]
    outcome = subprocess.run(line, cwd=study.parent, capture_output=True, text=True, encoding="utf-8")
    assert outcome.returncode == 0, outcome.stderr
    return rows_of(study.parent / "run.csv")
