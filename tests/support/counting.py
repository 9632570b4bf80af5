"""Runs one bd command, and prints last what it cost: `counting.py ARGUMENT...`."""

import json
import sys

processes, parsed = [], []


def on_event(event, details):
    if event in ("subprocess.Popen", "os.posix_spawn"):
        processes.append(" ".join(map(str, details[1])))


def on_call(frame, event, _):
    if event == "call" and frame.f_code.co_name == "parse_committed":
        parsed.append(1)


sys.addaudithook(on_event)
sys.setprofile(on_call)
from bd.cli.main import main  # noqa: E402

status = main(sys.argv[1:])
print(json.dumps([status, processes, len(parsed), list(sys.modules)]))
