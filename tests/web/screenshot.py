"""Make the picture in the README: `python tests/web/screenshot.py docs/board.png`.

Leases run out, so the example ledger holds no claims. This puts a few agents to work on a copy.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from bd import Filter, Tracker

EXAMPLE = Path(__file__).parents[2] / ".ledger-example"


def make_shop(root):
    shop = root / "shop"
    for command in (
        "init -q --bare remote.git",
        "init -q -b main shop",
        "-C shop config user.name Mira",
        "-C shop config user.email mira@example.com",
        "-C shop commit -q --allow-empty -m Start",
        "-C shop remote add origin ../remote.git",
    ):
        subprocess.run(["git", *command.split()], cwd=root, check=True)
    with Tracker(shop) as tracker:
        tracker.init("shop")
        shutil.copytree(EXAMPLE / "issues", shop / ".ledger" / "issues", dirs_exist_ok=True)
        tracker.sync()
    for actor, title, minutes_ago in (
        ("agent-1", "discount tables", 15),
        ("agent-2", "Cart is emptied", 70),
        ("agent-3", "thumbnails", 95),
        ("agent-4", "by keyboard", 30),
        ("agent-5", "payment webhooks", 50),
    ):
        with Tracker(shop, actor=actor, clock=lambda m=minutes_ago: time.time() - 60 * m) as agent:
            name = agent.list(Filter(title=title))[0]["id"]
            agent.claim(name, lease="2h")
            if actor == "agent-1":
                agent.submit_plan(name, "One reversible migration.", scope=["db/**"])
            elif actor in ("agent-4", "agent-5"):
                agent.update(name, status="in_review")
    return shop


def main(picture):
    with tempfile.TemporaryDirectory() as root, sync_playwright() as playwright:
        command = [sys.executable, "-m", "bd", "serve", "--port", "0", "--json"]
        shop = make_shop(Path(root))
        with subprocess.Popen(command, cwd=shop, stdout=subprocess.PIPE) as server:
            try:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"),
                    args=["--disable-background-networking", "--disable-component-update"],
                )
                size = {"width": 1360, "height": 812}
                page = browser.new_page(viewport=size, device_scale_factor=1.5)
                page.goto(json.loads(server.stdout.readline())["url"])
                page.screenshot(path=picture)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
