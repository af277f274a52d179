"""Thirty students at one moment, each sending the requests that their page would.

python -m benchmarks.classroom DATASET [crowd] [memory] [training]

The dataset serves as the case library, and supplies the uploads.
"""

import asyncio
import html
import json
import re
import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import httpx

from benchmarks.tools import OURS, Server, report, serving
from skin_models.classroom.index import build_index
from skin_models.classroom.library import Library
from skin_models.data.folders import images_among
from skin_models.models.registry import CONSENSUS, MODELS
from skin_models.training.progress import Watcher

STUDENTS, ANALYSES = 30, 1000
VIEWS = ("layers", "wavelets", "spectrum", "own", "measurements")


class Student:
    def __init__(self, server: Server, config: dict[str, Any]) -> None:
        self.session, self.asked = secrets.token_hex(6), {"image": ""}
        self.client = httpx.AsyncClient(
            base_url=server.address, headers={"X-Visitor": self.session}, timeout=300
        )
        self.event = max(config["dependencies"], key=lambda event: len(event["inputs"]))
        components = {one["id"]: one["props"] for one in config["components"]}
        self.inputs = [components[number] for number in self.event["inputs"]]

    async def lab(self, path: str, fields: dict[str, str] | None = None) -> str:
        method = "GET" if fields is None else "POST"
        reply = await self.client.request(method, f"/lab/{path}", params=self.asked, json=fields)
        return reply.raise_for_status().text

    async def answer(self, image: Path) -> None:
        (location,) = (
            await self.client.post("/gradio_api/upload", files={"files": image.read_bytes()})
        ).json()
        upload = json.dumps({"name": image.name, "size": 1, "location": location, "force": True})
        data = [
            upload if one.get("elem_id") == "upload" else one.get("value") for one in self.inputs
        ]
        session = {"session_hash": self.session}
        await self.client.post(
            "/gradio_api/queue/join", json={"data": data, "fn_index": self.event["id"]} | session
        )
        async with self.client.stream("GET", "/gradio_api/queue/data", params=session) as events:
            async for line in events.aiter_lines():
                if found := re.search(r'data-asked=\\"(.+?)\\"', line):
                    self.asked = {
                        "image": json.loads(html.unescape(found[1]))["image"],
                        "force": "1",
                    }
                    return
        raise RuntimeError("There was no answer.")

    async def analyse(self, image: Path) -> list[float]:
        await self.answer(image)
        answered = time.perf_counter()
        await asyncio.gather(*(self.lab(f"analysis/{view}") for view in VIEWS))
        return [answered, time.perf_counter()]

    async def compare(self, _: Path) -> list[float]:
        await self.lab("compare")
        combined = asyncio.create_task(self.lab(f"compare/votes/{CONSENSUS}"))
        await asyncio.gather(*(self.lab(f"compare/votes/{model}") for model in MODELS))
        six = time.perf_counter()
        await combined
        await self.lab("compare/summary")
        return [six, time.perf_counter()]

    async def quiz(self, _: Path) -> list[float]:
        question = await self.lab("quiz/case", {})
        case, first = (
            re.findall(f'name="{name}" value="(.+?)"', question)[0] for name in ("case", "first")
        )
        await self.client.get(f"/lab/cases/{case}/picture?side=1024")
        await self.lab("quiz/answer", {"case": case, "first": first})
        return [time.perf_counter()]

    async def what_if(self, _: Path) -> list[float]:
        await self.lab(
            "what-if/answer", {"model": next(iter(MODELS)), "hair": "10", "rotate": "30"}
        )
        return [time.perf_counter()]


Action = Callable[[Student, Path], Awaitable[list[float]]]


async def crowd(_: Server, students: Sequence[Student], images: Sequence[Path]) -> None:
    actions: dict[Action, tuple[str, ...]] = {
        Student.analyse: ("Analyse, the answer", "Analyse, every view"),
        Student.what_if: ("What if",),
        Student.compare: ("Compare, the six models", "Compare, the combined answer"),
        Student.quiz: ("Quiz, a case and the model's answer",),
    }
    for action, steps in actions.items():
        start = time.perf_counter()
        ends = await asyncio.gather(*map(action, students, images))
        for step, times in zip(steps, zip(*ends, strict=True), strict=True):
            report(f"The slowest of {len(students)}: {step}", [max(times) - start])


async def memory(server: Server, students: Sequence[Student], images: Sequence[Path]) -> None:
    supply = cycle(images)
    for done in range(10, ANALYSES + 1, 10):
        await asyncio.gather(*map(Student.analyse, students, islice(supply, 10)))
        if done % 200 == 0:
            print(f"After {done} analyses: {server.megabytes()} MB", flush=True)


async def training(_: Server, students: Sequence[Student], images: Sequence[Path]) -> None:
    teacher = students[0]

    async def delays() -> list[float]:
        taken = []
        for image in images[:20]:
            start = time.perf_counter()
            taken.append((await teacher.analyse(image))[-1] - start)
        return taken

    report("Analyse, every view", await delays())
    await teacher.lab("train/dataset/library", {})
    await teacher.lab("train/start", {"epochs": "1000"})
    await asyncio.sleep(20)
    report("Analyse, every view, during training", await delays())


async def main(folder: Path, parts: Sequence[str]) -> None:
    build_index(Library.open(folder), Watcher())
    images = images_among([folder])
    with serving(*OURS, "serve", "--cases", str(folder)) as server:
        config = httpx.get(f"{server.address}/config").json()
        students = [Student(server, config) for _ in range(STUDENTS)]
        for _ in range(2):  # Every model is loaded before the class begins.
            await students[0].analyse(images[-1])
            await students[0].compare(images[-1])
        for part in (crowd, memory, training):
            if part.__name__ in parts or not parts:
                await part(server, students, images)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
