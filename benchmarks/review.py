"""Opening a diff of 5,000 lines, on the board and with `bd review --diff`."""

import os
import shutil
import statistics
import time
from pathlib import Path
from urllib.parse import SplitResult

import bd
from benchmarks import boards
from benchmarks.board import page_times, serving
from benchmarks.timing import FLOOR, ROUNDS, table, time_once
from benchmarks.workshop import BD, Workshop, run

LINES, FILES = 5_000, 20
_ID = "bd-change"
_PAGE = f"/issues/{_ID}/review"
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def open_a_diff(workshop: Workshop) -> list[str]:
    folder = _reviewers_clone(workshop)
    rounds = range(ROUNDS + 1)
    times = {
        "F": [time_once(FLOOR.folder, *FLOOR.command(0)) for _ in rounds],
        "`bd review --diff`": [time_once(folder, BD, "review", _ID, "--diff") for _ in rounds],
    }
    with serving(folder) as url:
        times["the board, to the page's last byte"] = page_times(url, _PAGE, b'class="keyword"')
        if chromium := shutil.which("chromium") or shutil.which("chromium-browser"):
            times |= _in_browser(chromium, url)
    rows = [[work, it[0], statistics.median(it[1:]), min(it)] for work, it in times.items()]
    load = f"Load average: {os.getloadavg()[0]:.1f}"
    return [*table(["Work", "First, ms", "Median", "Best"], rows), "", load]


def _reviewers_clone(workshop: Workshop) -> Path:
    """The change is on the remote. It adds bd's own Python, in files too short to start folded."""
    author = workshop.ledger(list(boards.tasks(1000)))
    remote = workshop.publish(author)
    run(author, BD, "create", "A large change", "--id", _ID)
    run(author, "git", "switch", "-qc", f"bd/{_ID}")
    run(author, BD, "claim", _ID)
    sources = sorted(Path(bd.__file__).parent.glob("model/*.py"))
    sources += sorted(Path(bd.__file__).parent.glob("store/**/*.py"))
    lines = [line for path in sources for line in path.read_text().splitlines(keepends=True)]
    size = LINES // FILES
    for number in range(FILES):
        (author / f"src/part{number}.py").write_text("".join(lines[number * size :][:size]))
    run(author, "git", "add", "src")
    run(author, "git", "commit", "-qm", f"Add the parts\n\nRefs: {_ID}")
    run(author, "git", "push", "-q", "origin", "HEAD")
    for command in (["checkpoint", _ID], ["land", _ID], ["sync"]):
        run(author, BD, *command)
    folder = workshop.clone(remote)
    run(folder, BD, "sync")
    return folder


def _in_browser(chromium: str, url: SplitResult) -> dict[str, list[float]]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()

        drawn, coloured = [], []
        for _ in range(ROUNDS + 1):
            page.goto(url.geturl())
            started = time.perf_counter()
            page.goto(f"http://{url.netloc}{_PAGE}")
            page.evaluate(_PAINTED)
            drawn.append((time.perf_counter() - started) * 1000)
            page.wait_for_selector(".file:last-of-type .keyword", state="attached")
            coloured.append((time.perf_counter() - started) * 1000)
        if page.locator(".file[open] .added").count() != LINES:
            raise SystemExit(f"The page does not show {LINES:,} lines")
    return {"the board, drawn in Chromium": drawn, "the board, with all files in colour": coloured}
