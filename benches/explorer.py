"""Times the explorer on `double-pendulum` in Chromium, and follows its memory. Needs Linux and Playwright:

    python benches/explorer.py [BINARY]

The browser shares the machine's cores with the server. Each time is from an input event to a frame.
"""

import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

TURNS = 15
MOVES = 1000
# Every so many moves, the view is left to finish, and so enters the cache.
FINISHED_EVERY = 10
# Notes the next input event, and the frames after the page's first picture, its verdict and its replay.
WATCH = """() => {
    window.watching?.abort();
    const { signal } = window.watching = new AbortController();
    const times = window.times = {};
    for (const kind of ["keydown", "pointerup"])
        addEventListener(kind, event => times.input ??= event.timeStamp, { capture: true, signal });
    const watch = (name, id, holds) => {
        const note = () => requestAnimationFrame(() => times[name] ??= performance.now() - times.input);
        const observer = new MutationObserver(() => holds() && note());
        observer.observe(document.getElementById(id), { childList: true, subtree: true });
        signal.addEventListener("abort", () => observer.disconnect());
    };
    watch("picture", "bar", () => true);
    watch("finished", "verdict", () => stage.dataset.state === "finished");
    watch("replay", "pins", () => document.querySelector("#pins table"));
}"""


def timed(page: Page, action: Callable[[], None], *names: str) -> list[float]:
    page.evaluate(WATCH)
    action()
    while not all(name in page.evaluate("times") for name in names):
        page.wait_for_timeout(40)
    return [page.evaluate("times")[name] / 1000 for name in names]


def tell(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds):.3f}, largest {max(seconds):.3f}")


def megabytes(process: int) -> float:
    found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0.0


def run_seconds(binary: str, page: Page, folder: str) -> float:
    """Those of the command, on the study that the page exports."""
    page.click("#export summary")
    with page.expect_download() as download:
        page.click("[data-format=toml]")
    download.value.save_as(f"{folder}/view.toml")
    began = time.perf_counter()
    subprocess.run(
        [binary, "run", "view.toml", "--device", "cpu"], cwd=folder, check=True, capture_output=True
    )
    return time.perf_counter() - began


def measure_times(binary: str, page: Page) -> None:
    canvas, slider = page.locator("#map canvas"), page.get_by_label("g", exact=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, target, key in [("a move", canvas, "Shift+ArrowRight"), ("a slider", slider, "ArrowRight")]:
            pictures, ratios = [], []
            for _ in range(TURNS):
                picture, finished = timed(page, partial(target.press, key), "picture", "finished")
                pictures.append(picture)
                ratios.append(finished / run_seconds(binary, page, folder))
            tell(f"seconds to the first picture after {name}", pictures)
            tell(f"the finished view after {name}, over `run`", ratios)
    for name, is_busy in [("a finished map", False), ("a running map", True)]:
        frames = []
        for turn in range(TURNS):
            if is_busy:
                timed(page, partial(canvas.press, "Shift+ArrowUp"), "picture")
            frames += timed(page, partial(canvas.click, position={"x": 60 + 30 * turn, "y": 150}), "replay")
            page.click("#pins [aria-label^=Remove]")
        tell(f"seconds from a click on {name} to the replay", frames)


def measure_memory(page: Page, process: int) -> None:
    canvas = page.locator("#map canvas")
    session = page.context.new_cdp_session(page)
    for move in range(1, MOVES + 1):
        key = ["+", "Shift+ArrowRight", "-", "Shift+ArrowUp"][move % 4]
        timed(page, partial(canvas.press, key), "picture" if move % FINISHED_EVERY else "finished")
        if move % 100 == 0:
            session.send("HeapProfiler.collectGarbage")
            heap = session.send("Runtime.getHeapUsage")
            in_page = (heap["usedSize"] + heap["backingStorageSize"]) / 2**20
            print(
                f"after {move} moves: server {megabytes(process):.0f} MB, page {in_page:.1f} MB", flush=True
            )


def main() -> None:
    binary = shutil.which(sys.argv[1] if len(sys.argv) > 1 else "lagrangia") or sys.exit("no such binary")
    binary = str(Path(binary).resolve())
    line = [binary, "explore", "double-pendulum", "--device", "cpu", "--no-browser"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        assert server.stdout
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector("#stage[data-state=finished]")
            measure_times(binary, page)
            measure_memory(page, server.pid)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
