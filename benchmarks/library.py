"""Reads that start no process: the Python API and the MCP server."""

import asyncio
import statistics
import time
from pathlib import Path

from bd import Tracker
from benchmarks import boards
from benchmarks.commands import SIZE
from benchmarks.timing import milliseconds, table
from benchmarks.workshop import BD, Workshop

_ROUNDS = 51


def in_one_process(workshop: Workshop) -> list[str]:
    board = list(boards.tasks(SIZE))
    folder = workshop.ledger(board)
    name = boards.issue_id(boards.ready_numbers(board)[0])
    with Tracker(folder) as tracker:
        reads = {
            "API `ready(limit=20)`": lambda: tracker.ready(limit=20),
            "API `get`": lambda: tracker.get(name),
            "API `search(limit=20)`": lambda: tracker.search(boards.RARE_WORD, limit=20),
        }
        times = {
            work: statistics.median(milliseconds(read) for _ in range(_ROUNDS))
            for work, read in reads.items()
        }
    times |= asyncio.run(_through_mcp(folder, {"ready": {"limit": 20}, "show": {"id": name}}))
    return table(["Work", "ms"], [[work, f"{it:.1f}"] for work, it in times.items()])


async def _through_mcp(folder: Path, calls: dict[str, dict[str, object]]) -> dict[str, float]:
    from mcp import ClientSession, StdioServerParameters, stdio_client

    server = StdioServerParameters(command=BD, args=["mcp"], cwd=folder)
    samples: dict[str, list[float]] = {tool: [] for tool in calls}
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        for tool in list(calls) * _ROUNDS:
            started = time.perf_counter()
            result = await session.call_tool(tool, calls[tool])
            samples[tool].append((time.perf_counter() - started) * 1000)
            if result.is_error:
                raise SystemExit(f"The tool {tool} failed: {result.content}")
    return {f"MCP `{tool}`, at the client": statistics.median(samples[tool]) for tool in calls}
