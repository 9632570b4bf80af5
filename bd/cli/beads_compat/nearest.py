"""What beads 1.3 has and bd has not, each with the nearest thing. It loads only to refuse."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from bd.errors import Refused

_PLAN = "`bd create --file PLAN` makes the issues in a plan file; `--var` sets its variables."
_FILTERS = "Use the filters of `bd list --help`, or `bd search WORDS`."
_JSON = "Add --json, and choose the rows from that."
_WATCH = "`bd watch` prints each change, and `bd serve` is a live board."
_GUARD = "`--expected-revision`, from `bd show --json`, refuses if anything has changed."
_METADATA = "Keep such facts in a label, or with `--metadata`."
_GRAPH = "Use `bd graph ID --format mermaid` or `dot`."
_STORAGE = "Every issue is a file on the git branch `ledger`, so plain `bd init` needs no database."
_OTHER_LEDGER = "Each repository has its own ledger; `bd -C DIR` reaches another."
_DOCTOR = "`bd doctor` makes every check, and repairs only with --fix."

COMMANDS = {
    "mol cook formula pour template": _PLAN,
    "wisp promote": "Create an ordinary issue, and `bd delete` it afterwards.",
    "gate": "Use `bd defer --until DATE`, `bd escalate`, or `bd update --gate` for approvals.",
    "mail": "Use `bd comment`, or `bd escalate` to reach a person.",
    "human": "`bd list --needs-you` shows what waits for a person, and `bd answer` answers it.",
    "swarm merge-slot agent slot": "`bd next` hands out work, and `bd work` runs agents on it.",
    "worktree": "Use `git worktree`: all worktrees share the ledger. `bd work` makes its own.",
    "dolt vc branch": "The ledger is a git branch: use `bd sync`, `bd history` or `git log`.",
    "diff audit": "`bd history` tells who changed what, and `bd watch` follows the changes.",
    "provenance": "`bd commits ID` lists an issue's code, and `bd history ID` its changes.",
    "sql query": "Use `bd list --json` with filters, or `bd export`.",
    "batch": "A command on several ids is one commit, as in `bd list --ids | bd update - -p 1`.",
    "backup restore": "`bd sync` copies the ledger to the remote, and `bd export --all` to a file.",
    "federation repo ship": "`bd peer add` lets issues wait for another repository's.",
    "migrate-personal": _OTHER_LEDGER,
    "jira linear github gitlab ado notion": "`bd import` reads GitHub's JSON and CSV files.",
    "compact gc prune purge cleanup admin": "Closed issues cost little; `bd delete` hides one.",
    "flatten": "History costs little. `bd redact` removes a secret from it.",
    "lint ping recompute-blocked": "Use `bd doctor`.",
    "preflight": "`bd verify` checks a branch's commits, and `bd doctor` the ledger.",
    "bootstrap init-safety": "A clone needs no set-up, and `bd init` never replaces a ledger.",
    "rename rename-prefix": "Ids never change. `bd config set prefix NAME` is for new ones.",
    "create-form todo": 'Use `bd create "Title"`, `bd list` and `bd close ID`.',
    "state set-state": "Use `bd label`, or `bd stage` for the progress of a claim.",
    "statuses types": "`bd count --by-status` or `--by-type` shows those in use.",
    "kv rules": "`bd remember TEXT --key KEY` keeps a note, and `bd recall KEY` gives it.",
    "schema": "`--json` has beads' keys and more, and Python's `bd.Row` types them.",
    "metrics upgrade": "This bd reports to nobody. `bd version` shows its version.",
    "daemon daemons": "Nothing runs in the background. Run `bd sync` to share changes.",
}

_LISTS = {
    "--desc-contains --notes-contains --external-contains --external-ref --phrase": _FILTERS,
    "--label-pattern --label-regex": "Name the labels with `--label-any A,B`.",
    "--no-parent": "`bd orphans --no-project` lists the work that is in no epic.",
    "--pinned": "Use `--status pinned`.",
    "--deferred --defer-after --defer-before": "Use `bd list --status deferred`.",
    "--empty-description --spec --mol-type --wisp-type": _JSON,
    "--offset --max-rows": "Use `--limit N`, or 0 for all.",
}
# By command: its flags, and its commands or arguments.
WORDS = {
    "": {"--global --database": _OTHER_LEDGER},
    "list": {**_LISTS, "--format --deps": _GRAPH, "-w --watch": _WATCH},
    "search": {**_LISTS, "-r --reverse": "Use `bd list --title TEXT --reverse`, or `--sort`."},
    "count": _LISTS,
    "ready": {
        "--explain": "`bd deps ID` says why an issue is ready or not, and `bd blocked` what waits.",
        "--mol": "Use `--parent ID`.",
        "--gated --mol-type --include-ephemeral --offset --max-rows": _FILTERS,
    },
    "show": {
        "--as-of": "`bd history ID` shows every change.",
        "--children --refs --thread": "Plain `bd show` has those. `bd list --parent ID` has all.",
        "--current": "`bd status` shows what you hold.",
        "--short": "Use `bd list --id A,B`.",
        "-w --watch": _WATCH,
    },
    "create": {
        "--graph": _PLAN,
        "--waits-for --waits-for-gate": "Use `--deps waits-for:ID`.",
        "--repo": "Use `bd -C DIR create`.",
        "--context --skills --validate": "Put that in `--description` or `--acceptance`.",
        "--no-inherit-labels": "Create it, and then run `bd update ID --parent EPIC`.",
        "--ephemeral --no-history --storage-class --wisp-type": COMMANDS["wisp promote"],
        "--event-actor --event-category --event-payload --event-target --mol-type": _METADATA,
    },
    "update": {
        "--if-assignee --if-status": _GUARD,
        "--ephemeral --persistent --history --no-history": "Set `ephemeral` with `bd edit ID`.",
        "--await-id": _METADATA,
    },
    "close": {"--if-assignee --if-status": _GUARD, "--continue --no-auto": "Use `--claim-next`."},
    "delete": {"--if-assignee --if-status": _GUARD, "--from-file": "Use `bd delete - < FILE`."},
    "release": {"--if-assignee": _GUARD},
    "reclaim": {
        "--older-than --any-replica -a --assignee --id -l --label --label-any --exclude-label": (
            "Choose with `bd stale --expired --ids | bd reclaim - --release`."
        )
    },
    "status": {"--assigned": "Use `bd stats --assignee me`."},
    "duplicates": {
        "--auto-merge": "Look at each pair, and run `bd close ID --duplicate-of OTHER`.",
        "--method --model --threshold --max-rows -s --status": "`bd duplicates` compares titles.",
    },
    "orphans": {"-f --fix": "Use `bd orphans --ids | bd close -`."},
    "label": {"propagate": "Use `bd list --parent ID --ids | bd label add - LABEL`."},
    "dep": {"unrelate": "`bd dep remove A B` removes the edge, whatever its type."},
    "dep add": {"--file": _PLAN},
    "dep tree": {"--format": _GRAPH, "--status --show-all-paths": _JSON},
    "graph": {"--html": "`bd serve` shows the graph in a browser."},
    "export": {
        "--exclude-owner --scrub": "Choose the issues with the filters of `bd export --help`."
    },
    "import": {"--dedup": "Import it, and then run `bd duplicates`."},
    "sync": {"--remote": "Choose it with `bd config set bd.remote NAME`."},
    "conflicts": {
        "--ours --theirs --strategy --all --conclude --no-commit --table --all-fields": (
            "Use `bd conflicts`, and `bd resolve ID --take current` or `other`."
        )
    },
    "events": {"prune": "The changes are the ledger's own history, so there is none to prune."},
    "config": {"set-many": "Use `bd config set` for each.", "apply drift validate": _DOCTOR},
    "config list": {"--source": "Plain `bd config list` shows every setting."},
    "info": {"--thanks --whats-new": "`bd version` shows the version, and `bd help` the commands."},
    "prime": {"--export": "Run `bd prime` where there is no .beads/PRIME.md."},
    "hooks install": {"--beads --shared --force": "Plain `bd hooks install` keeps other hooks."},
    "setup": {
        "copilot aider factory mux opencode junie windsurf cody kilocode "
        "--add --check --global --list -o --output --print --project --stealth": (
            "`bd setup agents` writes to AGENTS.md, and `bd onboard` prints the same text."
        )
    },
    "completion": {"powershell": "There are `bd completion bash`, `zsh` and `fish`."},
    "serve": {
        "--addr --allow-non-loopback --allowed-host --auth-token-file --insecure-no-auth "
        "--large-apply-ceiling": "`bd serve` is for people. Programs use `bd mcp` or --json."
    },
    "doctor": {
        "--clean --dry-run --fix-child-parent -i --interactive --migration --orchestrator "
        "--orchestrator-duplicates-threshold -o --output --perf --server": _DOCTOR
    },
    "init": {
        "--agents-file --agents-profile --agents-template": "`bd setup agents` writes AGENTS.md.",
        "--force --reinit-local --discard-remote --destroy-token": COMMANDS[
            "bootstrap init-safety"
        ],
        "--contributor --team --role": "`bd config set bd.remote NAME` says where it is shared.",
        "--backend --database --debug --external --shared-server --sqlite-path --server "
        "--server-* --proxied-server* --mysql-* --pg-*": _STORAGE,
    },
}
_THEIR_NAMES = {"release": "unclaim"}


def for_command(name: str) -> str | None:
    return next((hint for names, hint in COMMANDS.items() if name in names.split()), None)


def refusal(called: str, hint: str) -> Refused:
    return Refused(f"This bd does not offer beads' `bd {called}`", hint, code="not_offered")


def for_words(command: str, words: Iterable[str]) -> Refused | None:
    """The refusal for the first of the words that only beads knows."""
    for word in words:
        for names, hint in (WORDS[""] | WORDS.get(command, {})).items():
            if any(fnmatchcase(word, name) for name in names.split()):
                return refusal(f"{_THEIR_NAMES.get(command, command)} {word}".strip(), hint)
    return None
