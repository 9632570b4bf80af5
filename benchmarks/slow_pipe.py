"""Stands in for ssh: `slow_pipe.py ROUND_TRIP [OPTIONS] HOST COMMAND` runs COMMAND here, late.

It costs what a shared SSH connection would: one round trip to start, and half of one each way.
It imports little, because its start-up takes processor time from the agents.
"""

import os
import select
import sys
import time


def relay(delay: float, routes: dict[int, int]) -> None:
    """Copy from each source to its target, `delay` late, until standard output is closed."""
    in_flight: list[tuple[float, int, bytes]] = []
    while True:
        wait = max(in_flight[0][0] - time.monotonic(), 0) if in_flight else None
        for source in select.select(list(routes), [], [], wait)[0]:
            data = os.read(source, 1 << 16)
            target = routes[source] if data else routes.pop(source)
            in_flight.append((time.monotonic() + delay, target, data))
        while in_flight and in_flight[0][0] <= time.monotonic():
            _, target, data = in_flight.pop(0)
            if data:
                os.write(target, data)
            elif target == 1:
                return
            else:
                os.close(target)


def main() -> None:
    delay = float(sys.argv[1]) / 2
    (their_input, to_them), (from_them, their_output) = os.pipe(), os.pipe()
    time.sleep(delay)
    plumbing = [(os.POSIX_SPAWN_DUP2, their_input, 0), (os.POSIX_SPAWN_DUP2, their_output, 1)]
    os.posix_spawn("/bin/sh", ["sh", "-c", sys.argv[-1]], os.environ, file_actions=plumbing)
    os.close(their_output)
    relay(delay, {0: to_them, from_them: 1})


if __name__ == "__main__":
    main()
