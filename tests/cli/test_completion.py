"""The scripts of `bd completion`, in the real shells."""

import shutil
import subprocess

import pytest

from support.world import need

# Each loads the script as a user does, and prints what it offers for the line in $1.
DRIVERS = {
    "bash": """
        eval "$(bd completion bash)"
        read -ra COMP_WORDS <<< "$1"
        [[ $1 == *' ' ]] && COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        read -ra registered <<< "$(complete -p bd)"
        "${registered[${#registered[@]} - 2]}" bd
        printf '%s\\n' "${COMPREPLY[@]}"
    """,
    "zsh": """
        autoload -U compinit && compinit -D -u
        eval "$(bd completion zsh)"
        _describe() { print -l -- ${${(P)3}%%:*} }
        compadd() { print -l -- ${(P)@[-1]} }
        words=("${(@s: :)1}")
        CURRENT=$#words
        $_comps[bd]
    """,
    "fish": "bd completion fish | source; complete -C $argv[1]",
}


@pytest.fixture
def filled(solo):
    solo.api.create("Fix: the login", issue_id="bd-k7m", labels=["api", "backend"])
    solo.api.create("Done", issue_id="bd-k9z")
    solo.api.close("k9z")
    return solo


@pytest.mark.parametrize("shell", DRIVERS)
def test_commands_ids_and_labels(filled, shell):
    program = need(shutil.which(shell), shell)

    def offers(line):
        name = [] if shell == "fish" else [shell]
        command = [program, "-c", DRIVERS[shell], *name, line]
        done = subprocess.run(command, cwd=filled.path, capture_output=True, text=True)
        assert done.stderr == ""
        return [offer.split("\t")[0] for offer in done.stdout.splitlines()]

    assert offers("bd crit") == ["critical-path"]
    assert offers("bd show ") == ["bd-k7m"]
    assert offers("bd list --label api,b") == ["api,backend"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("bd dep a", ["add"]),
        ("bd close --reas", ["--reason", "--reason-file"]),
        ("bd close K7", ["bd-k7m"]),
        ("bd show k9", ["bd-k9z"]),
        ("bd reopen ", ["bd-k9z"]),
        ("bd dep add bd-k9z bd-", ["bd-k7m"]),
        ("bd label add bd-k7m a", ["api"]),
        ("bd update bd-k7m --status in_", ["in_progress", "in_review"]),
        ("bd create X -t b", ["bug"]),
        ("bd config set claims", ["claims.lease", "claims.max_attempts", "claims.retry_after"]),
        ("bd list --label two", ["'two $(words)'"]),
        ("bd setup c", ["claude", "codex", "cursor"]),
    ],
)
def test_what_is_offered(filled, monkeypatch, line, expected):
    filled.api.update("k7m", add_labels=["two $(words)"])
    assert offered(filled, monkeypatch, line) == expected


def test_without_a_ledger_nothing_is_offered(world, monkeypatch):
    assert offered(world.repository("plain"), monkeypatch, "bd show ") == []


def offered(clone, monkeypatch, line):
    monkeypatch.setenv("_BD_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", line)
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
    result = clone.bd()
    assert result.err == ""
    return [offer.removeprefix("plain,") for offer in result.out.splitlines() if offer]
