"""Running an agent once, and judging whether what went wrong lies with the work or the agent."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from bd.model import ids, times
from bd.model.runs import Run
from bd.model.text import one_line
from bd.work.agents.program import BD, Launch, Permissions, commands_in, usual_commands
from bd.work.agents.steps import Blame, Trouble
from bd.work.agents.transcript import Transcript
from bd.work.masking import masked
from bd.work.options import Agent, Mode, Options
from bd.work.outcomes import Fault
from bd.work.roster import Roster
from bd.work.runner import Clock, Errand, Exit, Runner
from bd.work.workspace import Workspace

_TRY_LATER = 75  # EX_TEMPFAIL in sysexits.h: a temporary failure
# A command whose events bd cannot read has got through once it has run for this long.
_SECONDS_TO_GET_THROUGH = 300
_GREETING = "This is a test of the connection. Use no tool, and reply with the word OK."
_GREETING_SECONDS = 90
_HINTS = {
    Blame.KEY: "Log in, or set its key.",
    Blame.CREDIT: "Add credit.",
    Blame.MODEL: "Name another with --model.",
    Blame.START: "Mend its arguments or its installation.",
}


class Result(NamedTuple):
    exit: Exit
    unheard: str | None = None  # see `Transcript`
    is_outage: bool = False
    has_begun_outage: bool = False
    refusal: Fault | None = None  # why the agent has stopped for good


class AgentRuns:
    def __init__(
        self,
        options: Options,
        workspace: Workspace,
        runner: Runner,
        roster: Roster,
        clock: Clock,
        now: Callable[[], int],
        warn: Callable[[str], None],
    ) -> None:
        self.roster = roster
        self._options = options
        self._workspace = workspace
        self._runner = runner
        self._clock = clock
        self._now = now
        self._warn = warn
        self._paths = {agent: agent.find(options.folder) for agent in options.all_agents}
        self._check_script: str | None = None
        self._launches: dict[Agent, Launch] = {}
        for agent in options.all_agents:
            if agent.program:
                self._launches[agent] = agent.program.launch(self._permissions, agent.command[1:])

    @cached_property
    def _permissions(self) -> Permissions:
        """What known agents may do. This also writes the scripts that they run."""
        options, may_edit = self._options, self._options.mode is not Mode.IN_PLACE
        # The `bd` on the user's PATH may be missing, or be another program.
        self._workspace.write_script("bd", f'exec {shlex.join(BD)} "$@"')
        checking = commands_in(options.check) if options.check else []
        if checking is None:
            script = self._workspace.write_script("bd-check", str(options.check))
            self._check_script = shlex.quote(str(script))
            checking = [self._check_script]
        commands = [*usual_commands(may_edit=may_edit), *checking, *options.allow]
        return Permissions(may_edit, commands, self._workspace.scripts)

    def check_for(self, agent: Agent) -> str | None:
        """How the prompt names the check."""
        check = self._options.check
        if self._check_script and agent.program and not agent.is_sandboxed:
            return f"`{self._check_script}`, which runs `{check}`"
        return check and f"`{check}`"

    def greet(self, agent: Agent, folder: str, errand: Errand, keep: Callable[[Run], None]) -> None:
        """Ask a known agent for one word, so that a wrong key shows before any work is claimed."""
        if agent.program:
            nothing = Permissions(False, (), self._workspace.scripts)
            launch = agent.program.launch(nothing, agent.command[1:])
            errand = errand._replace(prompt=_GREETING, timeout=_GREETING_SECONDS)
            result = self._run(agent, launch, folder, errand, keep)
            if result.exit.failure and not self.roster.availability(agent).is_out(self._now()):
                self._warn(f"{result.exit.failure} in a first test. See {errand.log.path}")

    def run(self, agent: Agent, folder: str, errand: Errand, keep: Callable[[Run], None]) -> Result:
        """`keep` is given the record of the run, even if the run is stopped."""
        availability = self.roster.availability(agent)
        if availability.is_out(self._now()):  # another job has found that out since the claim
            refusal = availability.refusal
            return Result(Exit(None, None, ""), is_outage=not refusal, refusal=refusal)
        return self._run(agent, self._launches.get(agent), folder, errand, keep)

    def _run(
        self,
        agent: Agent,
        launch: Launch | None,
        folder: str,
        errand: Errand,
        keep: Callable[[Run], None],
    ) -> Result:
        availability, began = self.roster.availability(agent), self._clock()

        def got_through() -> None:
            availability.got_through(self._now())

        def check_stop(check_job: Callable[[], None]) -> None:
            check_job()
            if not agent.program and self._clock() - began > _SECONDS_TO_GET_THROUGH:
                got_through()

        command, transcript = [self._paths[agent], *agent.command[1:]], None
        errand = errand._replace(check_stop=partial(check_stop, errand.check_stop))
        if agent.program and launch:
            command = [command[0], *launch.arguments, *command[1:]]
            path = f"{self._workspace.scripts}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
            variables = {**errand.variables, **launch.variables, "PATH": path, "GIT_EDITOR": "true"}
            errand = errand._replace(variables=variables)
            transcript = Transcript(agent.program, errand.log, self._clock, got_through)
        errand.log.say(agent.line)
        try:
            ended = self._runner.run(
                agent.name, command, folder, errand, gets_prompt=True, listener=transcript
            )
        finally:
            keep(self._record(agent, self._clock() - began, transcript, errand.issue_id))
        return self._judge(agent, ended, transcript, errand)

    def _record(self, agent: Agent, seconds: float, told: Transcript | None, issue_id: str) -> Run:
        run: Run = {"id": ids.random_token(), "agent": agent.name, "seconds": round(seconds, 1)}
        run["machine"] = os.uname().nodename
        if told is None:  # any command may print secrets, so its output is left out
            return run
        folders, used = self._workspace.folders(issue_id), told.used
        if used.input_tokens or used.output_tokens:
            run["input_tokens"], run["output_tokens"] = int(used[0]), int(used[1])
        if told.cost_usd is not None:
            run["cost_usd"] = round(told.cost_usd, 6)
        if message := masked(told.message, folders):
            run["message"] = message
        if told.denied:
            run["denied"] = [masked(it, folders)[:200] for it in told.denied]
        return run

    def _judge(self, agent: Agent, ended: Exit, told: Transcript | None, errand: Errand) -> Result:
        """Pause or stop the agent if the trouble is its own."""
        availability, now = self.roster.availability(agent), self._now()
        trouble = told.trouble(ended) if told else None
        if ended.status == _TRY_LATER:
            trouble = Trouble(Blame.OUTAGE, f"exit status {_TRY_LATER}")
        words = trouble and masked(trouble.message, self._workspace.folders(errand.issue_id))
        said = f" ({one_line(words, 300)})" if words else ""
        ended = ended._replace(last_words=told.message) if told else ended
        if trouble is None or trouble.blame is Blame.WORK:
            availability.got_through(now, has_ended=True)
            if trouble:
                ended = ended._replace(failure=f"{ended.failure or f'{agent.name} failed'}{said}")
            return Result(ended, told.unheard if told else None)
        is_excused = trouble.blame is Blame.START and availability.excuse_bad_start(now)
        if trouble.blame is Blame.OUTAGE or is_excused:
            reset = round(told.reset * times.SECOND) if told and told.reset else None
            is_news = availability.pause(now, reset)
            until = times.to_local(availability.paused_until)
            is_soon = availability.paused_until - now < 12 * times.HOUR
            when = f"{until:%H:%M:%S}" if is_soon else f"{until:%Y-%m-%d %H:%M}"
            news = f"{agent.name} is paused until {when}: {trouble.blame}{said}"
            self._warn(news)
            errand.log.say(news)
            return Result(ended, is_outage=True, has_begun_outage=is_news)
        cause, hint = f"{agent.name} cannot work: {trouble.blame}", _HINTS[trouble.blame]
        availability.refusal = availability.refusal or Fault(
            f"{cause}{said}",
            f"{hint} Then run `bd work` again. The log is {errand.log.path}",
            cause=f"{cause}. {hint}",
            code="agent_refused",
        )
        return Result(ended, refusal=availability.refusal)
