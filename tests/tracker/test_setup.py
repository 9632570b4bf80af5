import json

import pytest

from bd.formats import config_files
from bd.tracker.setup.setup import INSTRUCTIONS

FALLBACKS = "project_doc_fallback_filenames"
SETTINGS = ".claude/settings.json"
HOOK = {"hooks": [{"type": "command", "command": "bd prime"}]}


def files(clone):
    paths = [*clone.path.rglob("*"), clone.path / ".git" / "info" / "exclude"]
    return {
        path: path.is_dir() or path.read_bytes()
        for path in paths
        if path.name == "exclude" or {".git", ".ledger"}.isdisjoint(path.parts)
    }


def put(clone, name, data):
    (clone.path / name).parent.mkdir(parents=True, exist_ok=True)
    (clone.path / name).write_bytes(data)
    return clone.path / name


@pytest.mark.parametrize(
    ("target", "name", "old"),
    [
        ("agents", "AGENTS.md", None),
        ("codex", "AGENTS.md", b""),
        ("agents", "AGENTS.md", b"# Rules\n\nBe kind.\n\n"),
        ("agents", "AGENTS.md", b"No line end"),
        ("agents", "AGENTS.md", b"\xef\xbb\xbf# Rules\r\nCaf\xe9\r\n"),
        ("codex", "AGENTS.md", None),
        ("codex", "AGENTS.override.md", b""),
        ("codex", "AGENTS.override.md", b"Mine\n"),
        ("gemini", "GEMINI.md", None),
        ("gemini", "GEMINI.md", b"# Rules\r\n"),
        ("cursor", ".cursor/rules/bd.mdc", None),
        ("cursor", ".cursor/rules/bd.mdc", b"---\nalwaysApply: true\n---\nMine\n"),
        ("claude", SETTINGS, None),
        ("claude", SETTINGS, b'{\r\n  "model": "caf\\u00e9"\r\n}\r\n'),
    ],
)
def test_it_adds_once_and_removes_exactly(solo, target, name, old):
    if old is not None:
        put(solo, name, old)
    before = files(solo)
    assert solo.json("setup", target)["changed"]
    new = (solo.path / name).read_bytes()
    assert b"bd prime" in new
    assert b"push" not in new
    if target == "claude":
        assert json.loads(new)["hooks"]["SessionStart"][0] == HOOK
    if b"\r\n" in new:
        assert new.count(b"\r\n") == new.count(b"\n")
    assert not solo.json("setup", target)["changed"]
    assert solo.json("setup", target, "--remove")["changed"]
    assert files(solo) == before
    assert not solo.json("setup", target, "--remove")["changed"]


@pytest.mark.parametrize(
    "old",
    [
        '\ufeff{\r\n\t"z": "café", "env": {}, "a": [1.5, null, 12345678901234567890]\r\n}',
        '{"z": "hooks", "hooks": {"Stop": []}, "a": "\\ud83d"}',
        '{"hooks": {"SessionStart": [\n  {"hooks": []}\n], "Stop": []}, "a": false}',
    ],
)
def test_other_settings_keep_their_values_and_order(solo, old):
    path = put(solo, SETTINGS, old.encode())
    solo.bd("setup", "claude")
    assert json.loads(path.read_bytes())["hooks"]["SessionStart"][0] == HOOK
    solo.bd("setup", "claude", "--remove")
    assert json.dumps(json.loads(path.read_bytes())) == json.dumps(json.loads(old.encode()))


@pytest.mark.parametrize(
    "theirs", ["<!-- BEGIN BEADS INTEGRATION v:1 -->\nUse it.\n", "First run `bd onboard`.\n"]
)
def test_beads_instructions_are_pointed_out_and_left(solo, theirs):
    assert solo.bd("setup", "agents").err == ""
    path = put(solo, "AGENTS.md", f"# Rules\n\n{theirs}".encode())
    for _ in range(2):
        assert "AGENTS.md:3: beads' instructions" in solo.bd("setup", "agents").err
    assert theirs in path.read_text()


@pytest.mark.parametrize(
    ("target", "settings", "text", "name"),
    [
        ("gemini", ".gemini/settings.json", '{"context": {"fileName": "RULES.md"}}', "RULES.md"),
        ("gemini", "~/.gemini/settings.json", '{"context": {"fileName": "NEW.md"}}', "NEW.md"),
        (
            "gemini",
            ".gemini/settings.json",
            '// Ours\n{"a": "x://y", /* " */ "context": {"fileName": ["NEW.md", "RULES.md"]}}',
            "RULES.md",
        ),
        ("gemini", ".gemini/settings.json", '{"context": {"fileName": []}}', "GEMINI.md"),
        ("codex", "~/.codex/config.toml", f'{FALLBACKS} = ["NEW.md", "RULES.md"]', "RULES.md"),
        ("codex", ".codex/config.toml", f'{FALLBACKS} = ["NEW.md"]', "AGENTS.md"),
        ("agents", "~/.codex/config.toml", "model =", "AGENTS.md"),
    ],
)
def test_the_agents_own_settings_choose_the_file(solo, home, target, settings, text, name):
    put(solo, "RULES.md", b"Rules\n")
    put(solo, settings.replace("~", str(home)), text.encode())
    before = files(solo)
    assert solo.json("setup", target)["paths"] == [str(solo.path / name)]
    solo.bd("setup", target, "--remove")
    assert files(solo) == before


def test_an_override_that_hides_agents_md_from_codex_is_named_and_set_up(solo):
    override = put(solo, "AGENTS.override.md", b"Mine\n")
    assert "`bd setup codex`" in solo.bd("setup", "agents").err
    assert solo.json("setup", "codex")["paths"] == [str(override)]
    assert solo.bd("setup", "agents").err == ""
    assert solo.json("setup", "codex", "--remove")["paths"] == [str(override)]


@pytest.mark.parametrize(
    ("target", "name", "text"),
    [
        ("codex", "AGENTS.override.md", b"Mine\n"),
        ("gemini", ".gemini/settings.json", b'{"context": {"fileName": "RULES.md"}}'),
    ],
)
def test_the_block_is_removed_after_the_agent_has_turned_to_another_file(solo, target, name, text):
    paths = solo.json("setup", target)["paths"]
    put(solo, name, text)
    assert solo.json("setup", target, "--remove")["paths"] == paths


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf# Rules\r\n", b"\n\n"])
@pytest.mark.parametrize("was_set_up", [False, True])
def test_the_block_goes_first_where_codex_would_cut_it_off(solo, start, was_set_up):
    old = start + "é".encode() * 16_200 + b"\n"
    block = config_files.with_block(old.decode(), INSTRUCTIONS).encode()
    path = put(solo, "AGENTS.md", block if was_set_up else old)
    assert "first 32,768 bytes" in solo.bd("setup", "codex").err
    assert path.read_text("utf-8-sig").startswith(INSTRUCTIONS)
    assert not solo.json("setup", "codex")["changed"]
    solo.bd("setup", "codex", "--remove")
    assert path.read_bytes() == old


def test_what_was_written_since_stays(solo):
    solo.bd("setup", "agents")
    solo.bd("setup", "claude")
    agents, settings = solo.path / "AGENTS.md", solo.path / SETTINGS
    agents.write_text(f"Above\n\n{agents.read_text().replace('bd next', 'bd old')}Below\n")
    settings.write_text(json.dumps({"model": "x", **json.loads(settings.read_text())}, indent=4))
    solo.bd("setup", "agents")
    assert "bd old" not in agents.read_text()

    solo.bd("setup", "agents", "--remove")
    solo.bd("setup", "claude", "--remove")
    assert agents.read_text() == "Above\nBelow\n"
    assert json.loads(settings.read_text()) == {"model": "x"}


def test_a_hook_from_beads_is_not_doubled(solo):
    theirs = {"matcher": "", "hooks": [{"type": "command", "command": "bd prime --hook-json"}]}
    put(solo, SETTINGS, config_files.with_item(None, ["hooks", "SessionStart"], theirs).encode())
    assert not solo.json("setup", "claude")["changed"]


@pytest.mark.parametrize(
    ("target", "name", "old", "cause"),
    [
        ("claude", SETTINGS, b'{\n"a": 1,\n"b"}', "settings.json:3: it is not valid JSON"),
        ("claude", SETTINGS, b'{"hooks": []}', "hooks.SessionStart is not a list"),
        ("gemini", ".gemini/settings.json", b"/*\n*/ {", "settings.json:2: it is not valid JSON"),
        ("gemini", ".gemini/settings.json", b'{"context": {"fileName": "../x"}}', "leads out"),
        ("agents", "AGENTS.md", b"<!-- bd:begin -->\nMine", "do not make one pair"),
        ("agents", "AGENTS.md", "Rules".encode("utf-16"), "not saved as UTF-8"),
    ],
)
def test_a_file_that_it_cannot_edit_is_left_alone(solo, target, name, old, cause):
    path = put(solo, name, old)
    assert cause in solo.bd("setup", target, code=1).err
    assert path.read_bytes() == old


def test_a_link_is_followed_only_inside_the_tree(solo, home):
    link, real = solo.path / "AGENTS.md", put(solo, "CLAUDE.md", b"Rules\n")
    link.symlink_to("CLAUDE.md")
    solo.bd("setup", "agents")
    assert link.is_symlink()
    assert "bd prime" in real.read_text()

    link.unlink()
    link.symlink_to(home / "notes")
    assert "leads out of the working tree" in solo.bd("setup", "agents", code=1).err
    assert not (home / "notes").exists()


@pytest.mark.parametrize("left", [{}, {".beads/metadata.json": '{"database": "beads.db"}'}])
def test_the_marker_for_beads_clients_stays_out_of_git(solo, left):
    solo.commit("Beads", left)
    before = files(solo)
    solo.worktree("side").bd("setup", "beads")
    solo.add("a")
    assert json.loads((solo.path / ".beads" / "metadata.json").read_text())
    assert (solo.path / ".beads" / "last-write").read_text()
    assert solo.git("status", "--porcelain") == ""
    solo.bd("setup", "beads", "--remove")
    assert files(solo) == before


def test_a_setting_of_the_clone_never_reaches_the_ledger(solo):
    tip = solo.tip()
    for key, value in (("bd.forgeUrl", "https://example.com/git"), ("bd.pushinterval", "10s")):
        solo.bd("config", "set", key, value)
        assert solo.git("config", key) == value
    assert "No setting is named" in solo.bd("config", "set", "bd.timeuot", "5", code=1).err
    assert solo.tip() == tip
