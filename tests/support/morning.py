"""A night in one clone and a morning in another, with ten changes.

The reviewer is any object with `read(name)`, which returns the diff as it is shown, and with
`accept(name)`, `send_back(name, reason, note)` and `drop(name)`. A note is `(path, line, text)`.
"""

from support.pools import files_on_main, outcomes, story
from support.world import git, ids

PLAIN = ["p1", "p2", "p3", "p4", "p5", "p6"]
_AGENT = 'cp "$BD_PROMPT_FILE" "$TRACE/prompt-$name"; commit'
_CHECK = ("--check", 'git rev-parse HEAD: >> "$TRACE/checked"')


def add_commit(clone, name, file):
    clone.git("fetch", "-q")
    clone.git("switch", "-q", f"bd/bd-{name}")
    clone.commit(f"Add {file}", {file: "by the reviewer\n"})
    clone.git("push", "-q", "origin", "HEAD")
    clone.git("switch", "-q", "main")


def waiting(clone):
    clone.api.sync()
    return sorted(ids(it for it in clone.api.reviews() if it["review"]["state"] == "waiting"))


def play(pools, ana, bob, reviewer):
    names = [*PLAIN, "back", "helped", "moved", "dropped"]
    ana.add(*names)
    ana.add("after", blocked_by=["bd-p1"])
    ana.add("stranded", blocked_by=["bd-dropped"])

    night = pools.run(ana, _AGENT, "--push", "--jobs", 4, *_CHECK)
    assert outcomes(night) == dict.fromkeys(names, "landed")
    assert waiting(bob) == sorted(names)

    add_commit(bob, "helped", "help")
    assert "by the reviewer" in reviewer.read("helped")
    for name in [*PLAIN, "helped", "moved"]:
        assert name in reviewer.read(name)
        reviewer.accept(name)
    add_commit(bob, "moved", "unread")
    reviewer.read("back")
    reviewer.send_back("back", "Say it twice", ("back", 1, "Too short"))
    reviewer.drop("dropped")
    assert waiting(bob) == []
    assert files_on_main(ana.world) == []

    noon = pools.run(ana, _AGENT, "--merge", "--jobs", 4, *_CHECK)
    merged = dict.fromkeys([*PLAIN, "helped", "after"], "merged")
    assert outcomes(noon) == {**merged, "back": "landed", "moved": "landed"}
    assert story(noon, "stranded") == []
    assert set(files_on_main(ana.world)) == {*merged, "help"}
    prompt = "\n".join(pools.lines("prompt-back"))
    assert ("Say it twice" in prompt, "back:1: Too short" in prompt) == (True, True)
    assert waiting(bob) == ["back", "moved"]

    for name in ("back", "moved"):
        reviewer.read(name)
        reviewer.accept(name)
    assert outcomes(pools.work(bob, "--merge-accepted", *_CHECK)) == {
        "back": "merged",
        "moved": "merged",
    }
    assert set(files_on_main(ana.world)) == {*merged, "help", "back", "moved", "unread"}
    assert git(ana.world.remote, "rev-parse", "main:") in pools.lines("checked")
    assert git(ana.world.remote, "branch", "--list", "bd/*") == "bd/bd-dropped"
    assert ids(bob.api.list()) == ["stranded"]
