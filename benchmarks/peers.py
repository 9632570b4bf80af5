"""The trackers that bd is compared with, each installed in an environment of its own."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from benchmarks import boards
from benchmarks.boards import Task
from benchmarks.timing import Job, fixed
from benchmarks.workshop import Workshop, run

_PROJECT = Path(__file__).resolve().parent.parent
_ENVIRONMENTS = _PROJECT / ".tools" / "peers"
_NEW_TEXT = "Something else to do"


def _installed(workshop: Workshop, requirement: str, program: str) -> Path:
    folder = _ENVIRONMENTS / requirement.replace("==", "-")
    if not (folder / "bin" / program).exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [folder / "bin" / "pip", "install", "--quiet", requirement]
        subprocess.run(install, env=workshop.outer_environment, check=True)
    return folder / "bin" / program


def _commit_all(folder: Path, *paths: str) -> None:
    run(folder, "git", "add", *paths)
    run(folder, "git", "-c", "gc.autoDetach=false", "commit", "-q", "-m", "Load the board")


class Seeds:
    name = "seeds"

    def __init__(self, workshop: Workshop, board: list[Task]) -> None:
        home = _ENVIRONMENTS / "seeds-0.5.13"
        programs = home / "node_modules" / ".bin"
        if not (programs / "sd").exists():
            install = ["npm", "install", "--silent", "--prefix", home]
            packages = ["@os-eco/seeds-cli@0.5.13", "bun@1.5.0"]
            subprocess.run([*install, *packages], env=workshop.outer_environment, check=True)
        self.program = (programs / "bun", programs / "sd")
        self.folder = workshop.repository()
        run(self.folder, *self.program, "init")
        waiters = defaultdict(list)
        for task in board:
            for blocker in task.blockers:
                waiters[blocker].append(boards.issue_id(task.number))
        lines = (json.dumps(self._row(task, waiters[task.number])) + "\n" for task in board)
        (self.folder / ".seeds" / "issues.jsonl").write_text("".join(lines))
        _commit_all(self.folder, ".")

    def ready_count(self) -> int:
        with (path := self.folder / ".git" / "ready.json").open("w") as file:  # a pipe is cut short
            command = [*self.program, "ready", "--limit", "1000000", "--json"]
            subprocess.run(command, cwd=self.folder, stdout=file, check=True)
        return json.loads(path.read_text())["count"]

    def jobs(self, ready: list[int]) -> dict[str, Job]:
        names = list(map(boards.issue_id, ready))

        def job(arguments: Callable[[int], list[object]]) -> Job:
            return Job(self.folder, lambda n: [*self.program, *arguments(n)])

        return {
            "ready after a write": job(lambda _: ["ready", "--limit", 20]),
            "ready": job(lambda _: ["ready", "--limit", 20]),
            "list": job(lambda _: ["list"]),
            "show": job(lambda n: ["show", names[n]]),
            "search": job(lambda _: ["search", boards.RARE_WORD, "--limit", 20]),
            "create": job(lambda _: ["create", "--title", _NEW_TEXT]),
            "update": job(lambda n: ["update", names[40 + n], "--assignee", "someone"]),
            "close": job(lambda n: ["close", names[80 + n]]),
            "dep add": job(lambda n: ["dep", "add", names[-1 - n], names[n]]),
        }

    @staticmethod
    def _row(task: Task, waiters: list[str]) -> dict[str, object]:
        return {
            "id": boards.issue_id(task.number),
            "title": task.title,
            "status": "closed" if task.is_closed else "open",
            "type": "task",
            "priority": task.priority,
            "createdAt": boards.CREATED,
            "updatedAt": boards.CREATED,
            "description": task.text,
            "blocks": waiters,
            "blockedBy": list(map(boards.issue_id, task.blockers)),
            **({"closedAt": boards.CREATED} if task.is_closed else {}),
        }


class Microbeads:
    name = "microbeads"

    def __init__(self, workshop: Workshop, board: list[Task]) -> None:
        self.program = _installed(workshop, "microbeads==0.3.0", "mb")
        self.folder = workshop.repository()
        run(self.folder, self.program, "init")
        worktree = self.folder / ".git" / "microbeads-worktree"
        for task in board:
            shelf = worktree / ".microbeads" / "issues" / ("closed" if task.is_closed else "active")
            shelf.mkdir(parents=True, exist_ok=True)
            (shelf / f"{boards.issue_id(task.number)}.json").write_text(self._file(task))
        _commit_all(worktree, ".")

    def ready_count(self) -> int:
        return len(json.loads(run(self.folder, self.program, "--json", "ready")))

    def jobs(self, ready: list[int]) -> dict[str, Job]:
        def job(*arguments: object) -> Job:
            return fixed(self.folder, self.program, *arguments)

        def on_issue(verb: str, offset: int, *rest: str) -> Job:
            return Job(
                self.folder,
                lambda n: [self.program, verb, boards.issue_id(ready[offset + n]), *rest],
            )

        return {
            "ready after a write": job("ready"),
            "ready": job("ready"),
            "list": job("list"),
            "show": on_issue("show", 0),
            "create": Job(self.folder, lambda n: [self.program, "create", f"{_NEW_TEXT} {n}"]),
            "update": on_issue("update", 40, "-s", "blocked"),
            "close": on_issue("close", 80),
            "dep add": Job(
                self.folder,
                lambda n: [
                    self.program,
                    "dep",
                    "add",
                    *map(boards.issue_id, ready[120 + n :: 40][:2]),
                ],
            ),
        }

    @staticmethod
    def _file(task: Task) -> str:
        fields = {
            **dict.fromkeys(("acceptance_criteria", "design", "notes"), ""),
            "id": boards.issue_id(task.number),
            "title": task.title,
            "description": task.text,
            "type": "task",
            "priority": task.priority,
            "labels": [],
            "dependencies": list(map(boards.issue_id, task.blockers)),
            "status": "closed" if task.is_closed else "open",
            "created_at": boards.CREATED,
            "updated_at": boards.CREATED,
            "closed_at": boards.CREATED if task.is_closed else None,
            "closed_reason": "Done" if task.is_closed else None,
        }
        return json.dumps(fields, indent=2, sort_keys=True)


class YyloLedger:
    name = "yylo-ledger"
    READY = ("ready", "--status", "todo", "--limit", "20")

    def __init__(self, workshop: Workshop, board: list[Task]) -> None:
        self.program = _installed(workshop, "yylo-ledger==0.4.0", "yylo-ledger")
        self.folder = workshop.repository()
        run(
            self.folder, self.program, "create", "--body", "Makes the folder", "--status", "archive"
        )
        for task in board:
            name = self._id(task.number)
            shelf = self.folder / ".juno_task" / "tasks" / name[:2].lower()
            shelf.mkdir(exist_ok=True)
            (shelf / f"{name}.md").write_text(self._file(task))
        (self.folder / ".gitignore").write_text(".juno_task/cache\n.juno_task/locks\n")
        _commit_all(self.folder, ".")
        run(self.folder, self.program, "cache", "rebuild")

    def ready_count(self) -> int:
        return json.loads(run(self.folder, self.program, *self.READY))["summary"]["total_tasks"]

    def jobs(self, ready: list[int]) -> dict[str, Job]:
        def job(*arguments: object) -> Job:
            return fixed(self.folder, self.program, *arguments)

        def on_issue(verb: str, offset: int, *rest: str) -> Job:
            return Job(
                self.folder, lambda n: [self.program, verb, self._id(ready[offset + n]), *rest]
            )

        def add_edge(number: int) -> list[object]:
            waiter, blocker = map(self._id, ready[120 + number :: 40][:2])
            return [self.program, "deps", "add", "--id", waiter, "--blocked-by", blocker]

        return {
            "ready after a write": job(*self.READY),
            "ready": job(*self.READY),
            "list": job("list", "--limit", "50"),
            "show": on_issue("get", 0),
            "search": job("search", "--body", boards.RARE_WORD, "--limit", "20"),
            "create": job("create", "--body", _NEW_TEXT, "--status", "todo"),
            "update": on_issue("update", 40, "--status", "backlog"),
            "close": on_issue("update", 80, "--status", "done"),
            "dep add": Job(self.folder, add_edge),
        }

    @staticmethod
    def _id(number: int) -> str:
        # Its folders are named by the first two characters, so spread those.
        return f"{chr(97 + number % 26)}{number // 26 % 10}T{number // 260:03}"

    def _file(self, task: Task) -> str:
        return (
            f"---\nid: {self._id(task.number)}\nstatus: {'done' if task.is_closed else 'todo'}\n"
            f"created_date: '{boards.CREATED}'\nlast_modified: '{boards.CREATED}'\n"
            "commit_hash:\nfeature_tags:\nrelated_tasks:\n"
            f"blocked_by: [{', '.join(map(self._id, task.blockers))}]\n"
            "schema_version: 1\nfields: {}\n---\n\n"
            f"<!-- juno:body:start -->\n{task.title}\n{task.text}\n<!-- juno:body:end -->\n\n"
            "<!-- juno:response:start -->\n\n<!-- juno:response:end -->\n"
        )
