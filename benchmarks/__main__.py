"""Run the benchmarks, or those named, and print their tables as Markdown."""

import argparse
import compileall
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import bd
from benchmarks import (
    big_fleet,
    commands,
    comments,
    fleet,
    library,
    loading,
    merging,
    plans,
    pools,
    review,
    scale,
)
from benchmarks.workshop import Workshop

PARTS = {
    "commands": commands.beside_others,
    "remote": commands.with_a_remote,
    "peers": commands.with_peers,
    "scale": scale.at_size,
    "loading": loading.first_read_and_import,
    "plans": plans.import_and_again,
    "comments": comments.long_thread,
    "library": library.in_one_process,
    "review": review.open_a_diff,
    "board": big_fleet.pages,
    "growth": scale.growth,
    "fleet": fleet.drain,
    "race": fleet.race,
    "pools": pools.drain,
    "batches": merging.batches,
    "night": merging.night,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(PARTS)}")
    # pip compiles what it installs, so the peers have bytecode. An editable bd may not.
    compileall.compile_dir(Path(bd.__file__).parent, quiet=1)
    git = subprocess.check_output(["git", "--version"], text=True).strip()
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {git}"
    )
    with tempfile.TemporaryDirectory(prefix="bd-bench-") as folder:
        workshop = Workshop(Path(folder))
        for name in names:
            print(f"\n## {name}\n", *PARTS[name](workshop), sep="\n", flush=True)


main()
