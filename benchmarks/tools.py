"""What the benchmarks share."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

OURS = (sys.executable, "-m", "skin_models")
PEER = (sys.executable, "-m", "benchmarks.peer")


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def report(name: str, times: Sequence[float]) -> None:
    print(f"{name:<64}{1000 * statistics.median(times):>9.0f} ms", flush=True)


class Server(NamedTuple):
    address: str
    pid: int

    def megabytes(self) -> int:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) // 1024


@contextmanager
def serving(*command: str) -> Iterator[Server]:
    """Its runs go to a folder of their own, and its cache is the user's."""
    with (
        tempfile.TemporaryDirectory() as data,
        subprocess.Popen(
            command, stdout=subprocess.PIPE, env=os.environ | {"XDG_DATA_HOME": data}
        ) as process,
    ):
        try:
            assert process.stdout
            yield Server(
                re.findall(r"(http://\S+?)/?\s", process.stdout.readline().decode())[0], process.pid
            )
        finally:
            process.terminate()
