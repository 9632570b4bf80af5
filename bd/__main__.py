"""The `bd` program."""

import gc
import os


def run() -> None:
    # A command is short and makes few cycles, so it skips most of the collector's work. Much of
    # that would fall during the imports.
    gc.set_threshold(200_000)
    try:
        from bd.cli.main import run_and_exit

        run_and_exit()
    except KeyboardInterrupt:  # during the imports, or while closing
        os._exit(130)


if __name__ == "__main__":
    run()
