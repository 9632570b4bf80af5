"""The agent programs that bd knows: how each is started, and how its events are read."""

from bd.work.agents import claude, codex, gemini, opencode
from bd.work.agents.program import Program

KNOWN = {
    "claude": Program(claude.launch, claude.read, reports_cost=True, reports_on_interrupt=True),
    "codex": Program(codex.launch, codex.read, is_sandboxed=True),
    "gemini": Program(gemini.launch, gemini.read, exits=gemini.EXITS),
    "opencode": Program(
        opencode.launch, opencode.read, opencode.read_stderr, reports_cost=True, patience=60
    ),
}
