"""Where visitors' heavy work waits its turn: everybody's answer comes before anybody's pictures."""

import asyncio
import itertools
import queue
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from enum import IntEnum
from typing import Any

import torch

from skin_models.errors import BusyError

MOST_WAITING = 100  # answers; each may bring several pictures
PICTURES_PER_ANSWER = 8
BUSY = "The app is busy with other visitors just now. Please try again in a moment."


class Urgency(IntEnum):
    ANSWER = 0
    PICTURE = 1
    EXTRA = 2


class Workroom:
    def __init__(self) -> None:
        self._jobs: queue.PriorityQueue[Any] = queue.PriorityQueue()
        self._order = itertools.count()
        self._waiting: Counter[Urgency] = Counter()
        for _ in range(min(4, max(2, torch.get_num_threads()))):
            threading.Thread(target=self._work, daemon=True).start()

    async def do[Made](self, urgency: Urgency, job: Callable[[], Made]) -> Made:
        if self._waiting[urgency] >= MOST_WAITING * (PICTURES_PER_ANSWER if urgency else 1):
            raise BusyError(BUSY)
        future: Future[Made] = Future()
        self._waiting[urgency] += 1
        self._jobs.put((urgency, next(self._order), job, future))
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._waiting[urgency] -= 1

    def _work(self) -> None:
        while True:
            _run(*self._jobs.get()[2:])  # In a call of its own, so that no image outlives its job.


def _run[Made](job: Callable[[], Made], future: Future[Made]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)
