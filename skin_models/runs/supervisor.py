"""Trains one run at a time, and keeps the others waiting their turn."""

import threading
from dataclasses import dataclass

from skin_models.errors import TrainingError
from skin_models.runs.process import Worker
from skin_models.runs.store import Run

MOST_WAITING = 10


@dataclass(frozen=True)
class Order:
    run: Run
    estimate: dict[str, float]  # seconds for each task, in their order
    visitor: str = ""  # the student who asked for it, if one did


@dataclass(frozen=True)
class Live:
    order: Order
    worker: Worker

    def seconds_left(self) -> float:
        estimate, worker = self.order.estimate, self.worker
        begun = [n for n, task in enumerate(estimate) if task in worker.tasks]
        later = sum(list(estimate.values())[max(begun, default=-1) + 1 :])
        in_task = worker.seconds_left_in_task()
        guess = estimate.get(worker.task, 0) * (1 - worker.done)
        return later + (guess if in_task is None else in_task)


class Supervisor:
    def __init__(self) -> None:
        self.latest: Live | None = None
        self.waiting: list[Order] = []
        self._lock = threading.RLock()

    def unfinished(self) -> list[Order]:
        with self._lock:
            running = [self.latest.order] if self.latest and self.latest.worker.running else []
            return running + self.waiting

    def state_of(self, run: Run) -> str:
        if any(order.run.id == run.id for order in self.waiting):
            return "waiting"
        if any(order.run.id == run.id for order in self.unfinished()):
            return "training"
        return "finished" if run.card else "stopped"

    def check_room(self, visitor: str) -> None:
        if visitor and any(order.visitor == visitor for order in self.unfinished()):
            raise TrainingError("You have a run in the queue already: wait for it to finish.")
        if len(self.waiting) >= MOST_WAITING:
            raise TrainingError(f"{MOST_WAITING} runs are waiting already: try again later.")

    def submit(self, order: Order) -> None:
        with self._lock:
            if self.state_of(order.run) == "stopped":
                self.waiting.append(order)
                self._advance()

    def _advance(self) -> None:
        with self._lock:
            if self.waiting and not (self.latest and self.latest.worker.running):
                order = self.waiting.pop(0)
                worker = Worker("train", str(order.run.folder), on_exit=self._advance)
                self.latest = Live(order, worker)

    def stop(self, run_id: str) -> None:
        with self._lock:
            self.waiting = [order for order in self.waiting if order.run.id != run_id]
            live = self.latest
        if live and live.order.run.id == run_id and live.worker.running:
            live.worker.stop()

    def forget(self, run_id: str) -> None:
        self.stop(run_id)
        with self._lock:
            if self.latest and self.latest.order.run.id == run_id:
                self.latest = None

    def close(self) -> None:
        for order in reversed(self.unfinished()):
            self.stop(order.run.id)
