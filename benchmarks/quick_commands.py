"""How long the demo and the light commands take, as whole processes. About a minute."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from common import command_line, print_header, print_machine, print_row, print_target, spread

REPEATS = 3


def seconds(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    print_machine()
    print_header("Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        matrix = Path(folder, "matrix.csv")
        matrix.write_text("0.9,\n0.7,0.8\n")
        for arguments in (["--help"], ["list"], ["metrics", str(matrix)]):
            print_row(
                f"lifelong {arguments[0]}",
                spread(seconds("-m", "lifelong", *arguments) for _ in range(REPEATS)),
            )
    print_row("import avalanche", spread(seconds("-c", "import avalanche") for _ in range(REPEATS)))
    runs = [command_line("digits", seed) for seed in range(REPEATS)]
    accuracy, times = ([run[key] for run in runs] for key in ("average_accuracy", "process"))
    print_row(f"lifelong run digits ({spread(accuracy, 100)}%)", spread(times))
    print_target("seconds for digits", fmean(times), at_most=30)


if __name__ == "__main__":
    main()
