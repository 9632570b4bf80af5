"""Make the pictures of the board and the fleet: `python tests/web/screenshot.py docs`.

Real pools work on a copy of the example ledger. Their agent is a script, and their clocks and
machines' names are set, so that a minute looks like a night.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from bd import Tracker

EXAMPLE = Path(__file__).parents[2] / ".ledger-example"
NIGHTS_WORK = """\
Trim spaces from coupon codes
Show stock on the product page
Log the order id with each payment error
Sort search results by relevance
Remove the old basket cookie
Validate postcodes at checkout
Add an index on the orders' dates
Translate the cookie notice
Page the list of past orders
Cache the exchange rates
Round totals once, at the end
Send a receipt for partial refunds
Limit sign-in attempts
Drop the unused wishlist table
Charge shipping by weight
Keep totals in cents everywhere
"""
BD = """
import os, sys, time
from bd.__main__ import run
from bd.store.local.session import Session
machine, hours = sys.argv.pop(1), float(sys.argv.pop(1))
os.uname = lambda real=os.uname(): os.uname_result((real[0], machine, *real[2:]))
Session.now = lambda _: round((time.time() - 3600 * hours) * 1e6)
run()
"""
AGENT = r"""#!/bin/sh
[ -n "$BD_ISSUE" ] || exit 0
say() { echo '{"type":"assistant","message":{"content":[{"type":"text","text":"'"$1"'"}]}}'; }
end() { echo '{"type":"result","result":"'"$1"'","total_cost_usd":0.'$(($$ % 70 + 25))'}'; }
say "Reading the issue and the code around it."
echo "$BD_ISSUE" > "$BD_ISSUE.txt"
case $PLOT in
    fail) touch broken; end "Implemented it. I could not run the tests that need a database.";;
    ask) bd escalate "$BD_ISSUE" --reason "Should this apply to orders that exist?" --release;;
    work) mkdir "$HOME/slow" 2>/dev/null || { say "Adding a test for the empty case."; sleep 600; }
        end "Done, with tests.";;
    *) end "Done, with tests.";;
esac
"""
CHECK = """#!/bin/sh
echo "collected 214 items"
[ "$PLOT" != work ] || sleep 600
[ ! -e broken ] || { echo "FAILED tests/test_orders.py::test_total - assert 1999 == 2000"; exit 1; }
"""


def make_shop(root):
    (root / "bin").mkdir()
    for name, text in {"claude": AGENT, "check": CHECK}.items():
        (root / "bin" / name).write_text(text)
        (root / "bin" / name).chmod(0o755)
    (root / ".gitconfig").write_text("[user]\nname = Mira\nemail = mira@example.com\n")
    folders = root / "bin", Path(sys.executable).parent, os.environ["PATH"]
    os.environ.update(HOME=str(root), PATH=os.pathsep.join(map(str, folders)))
    for command in (
        "init -q --bare -b main remote.git",
        "init -q -b main shop",
        "-C shop commit -q --allow-empty -m Start",
        f"-C shop remote add origin {root}/remote.git",
        "-C shop push -q -u origin main",
    ):
        subprocess.run(["git", *command.split()], cwd=root, check=True)
    with Tracker(root / "shop", clock=lambda: time.time() - 86400) as tracker:
        tracker.init("shop")
        shutil.copytree(EXAMPLE / "issues", root / "shop/.ledger/issues", dirs_exist_ok=True)
        for title in NIGHTS_WORK.splitlines():
            tracker.create(title, labels=["night"])
        tracker.configure("claims.retry_after", "1d")
        tracker.sync()
    subprocess.run(["git", "clone", "-q", "remote.git", "other"], cwd=root, check=True)


@contextmanager
def after_a_night():
    """Yields the address of a board, while two pools still run."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as cleanup:
        make_shop(root := Path(name))

        def start(clone, hours, plot, line):
            machine = {"shop": "build-1", "other": "build-2"}[clone]
            process = subprocess.Popen(
                [sys.executable, "-c", BD, machine, str(hours), *line.split()],
                cwd=root / clone,
                env={**os.environ, "PLOT": plot},
                stdout=subprocess.PIPE,
            )
            cleanup.callback(process.communicate)
            cleanup.callback(process.terminate)
            return process

        work = "work --agent claude --check check"
        for clone, hours, plot, options in (
            ("shop", 10, "", "--merge --jobs 2 --max-issues 2"),
            ("other", 8.5, "", "--merge --jobs 4 --max-issues 4"),
            ("shop", 7, "", "--merge --jobs 3 --max-issues 3"),
            ("other", 5.5, "", "--push --jobs 2 --max-issues 2"),
            ("shop", 4, "", "--merge --max-issues 1"),
            ("other", 2.5, "", "--merge --jobs 2 --max-issues 2"),
            ("other", 0, "ask", "--merge --max-issues 1"),
        ):
            start(clone, hours, plot, f"{work} {options} --label night").wait()
        failing = start("shop", 1.5, "fail", f"{work} --max-issues 1 --label night --json")
        next(line for line in failing.stdout if json.loads(line)["event"] == "failed")
        failing.terminate()
        failing.wait()
        start("other", 0, "", f"{work} --merge --watch --jobs 2 --label docs")
        start("shop", 0, "work", f"{work} --merge --jobs 3")
        board = start("shop", 0, "", "serve --port 0 --json --sync-every 5s")
        time.sleep(10)
        yield json.loads(board.stdout.readline())["url"]


def main(folder):
    with after_a_night() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": 1360, "height": 900}, device_scale_factor=1.5)
        page.goto(url)
        page.screenshot(path=Path(folder, "board.png"))
        page.goto(f"{url.partition('?')[0]}fleet?since=12h")
        page.screenshot(path=Path(folder, "fleet.png"))


if __name__ == "__main__":
    main(sys.argv[1])
