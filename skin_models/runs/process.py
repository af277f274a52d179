"""Long work in a process of its own, which yields to the page and cannot outlive the app."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from skin_models.training.state import Check

MOST_MESSAGES = 50


class Worker:
    """Starts `skin_models.worker`, and keeps what it has reported so far."""

    def __init__(self, *arguments: str, on_exit: Callable[[], None] = lambda: None) -> None:
        self.task, self.done = "starting", 0.0
        self.tasks: list[str] = []
        self.checks: list[Check] = []
        self.messages: list[str] = []
        self.view = self.result = self.failure = ""
        self.stopped = False
        self._first_report = time.monotonic(), 0.0
        self._process = subprocess.Popen(
            [sys.executable, "-m", "skin_models.worker", *arguments],
            stdin=subprocess.PIPE,  # It leaves when this closes, however the app has ended.
            stdout=subprocess.PIPE,
            cwd=Path(__file__).resolve().parents[2],
            creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
        )
        self.running = True
        self._listener = threading.Thread(target=self._listen, args=(on_exit,), daemon=True)
        self._listener.start()

    def _listen(self, on_exit: Callable[[], None]) -> None:
        with self._process as process:
            for line in process.stdout or ():
                if line.endswith(b"\n"):
                    self._note(*json.loads(line))
            if process.wait() and not (self.stopped or self.failure):
                self.failure = "Its process ended unexpectedly, perhaps for lack of memory."
        self.running = False
        on_exit()

    def _note(self, kind: str, content: str, done: float = 0) -> None:
        match kind:
            case "task":
                if content != self.task:
                    self._first_report = time.monotonic(), done
                    self.tasks.append(content)
                self.task, self.done = content, done
            case "check":
                self.checks.append(Check.model_validate_json(content))
            case "message" if content not in self.messages:
                self.messages = [*self.messages, content][-MOST_MESSAGES:]
            case "view" | "result" | "failure":
                setattr(self, kind, content)

    def seconds_left_in_task(self) -> float | None:
        began, done_then = self._first_report
        if self.done - done_then < 0.03:
            return None
        return (time.monotonic() - began) * (1 - self.done) / (self.done - done_then)

    def stop(self) -> None:
        """At once, whatever it is doing. Everything that a worker saves is saved atomically."""
        self.stopped = True
        self._process.kill()
        self._listener.join()
