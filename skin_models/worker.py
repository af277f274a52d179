"""The process that the page starts for long work. It reports in lines of JSON."""

import json
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, TextIO

from skin_models.errors import SkinModelsError
from skin_models.training.progress import Watcher

REPORT_SECONDS = 0.2


class Reporter(Watcher):
    wants_views = True

    def __init__(self, pipe: TextIO) -> None:
        self.pipe, self.reported = pipe, {"": 0.0}

    def send(self, *fields: object) -> None:
        print(json.dumps(fields), file=self.pipe, flush=True)

    def _due(self, subject: str) -> bool:
        if due := time.monotonic() > self.reported.get(subject, -1e9) + REPORT_SECONDS:
            self.reported[subject] = time.monotonic()
        return due

    def advanced(self, task: str, done: float) -> None:
        if self._due(task):
            self.send("task", task, done)

    def checked(self, check: Any) -> None:
        self.send("check", check.model_dump_json())

    def showed(self, view: Any, image: Any) -> None:
        from skin_models.render.markup import markup

        if image is not None or self._due("view"):
            self.send("view", markup("train/watching", view=view, image=image))

    def told(self, message: str) -> None:
        self.send("message", message)


def train(reporter: Reporter, folder: str) -> None:
    from skin_models.runs.carry_out import carry_out

    carry_out(Path(folder), reporter)


def index(reporter: Reporter, folder: str, source: str) -> None:
    from skin_models.classroom.index import build_index
    from skin_models.classroom.library import Library
    from skin_models.data.datasets import open_dataset

    build_index(Library(open_dataset(Path(folder)), Path(source)), reporter)


def leakage(reporter: Reporter, dataset: str, seed: str) -> None:
    from skin_models.data.datasets import open_dataset
    from skin_models.experiments.run import small_leakage_study

    reporter.wants_views = False
    result = small_leakage_study(open_dataset(Path(dataset)), int(seed), reporter)
    reporter.send("result", result.model_dump_json())


def _leave_with_the_app() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the app, which then stops this.
    threading.Thread(target=_leave_with_the_app, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(19)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    reporter = Reporter(os.fdopen(os.dup(sys.stdout.fileno()), "w"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print too.
    try:
        globals()[sys.argv[1]](reporter, *sys.argv[2:])
    except SkinModelsError as error:
        reporter.send("failure", str(error))
    except OSError as error:
        reporter.send("failure", f"A file could not be read or written: {error.strerror}.")


if __name__ == "__main__":
    main()
