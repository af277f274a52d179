"""A frozen network's trunk in ONNX Runtime, which on a CPU is up to three times as fast as PyTorch.

The network is still defined once: its graph is exported from PyTorch, and kept in the user's cache.
"""

import hashlib
import io
import logging
import os
import threading
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

from skin_models.files import cache_folder, write_atomically
from skin_models.memory import return_freed_memory
from skin_models.models.paging import page_out

# Its official builds report to Microsoft, unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

EAGER_IMAGES = 2  # A command that asks about one image is done before an engine could start.
MOST_CACHED = 16
_exporting = threading.Lock()  # The exporter keeps its settings in globals.


class Engine:
    """Starts by itself once it has been asked enough. It answers None until then, and where the
    export fails, so that the caller runs PyTorch."""

    def __init__(self, network: Any, sha256: str | None) -> None:
        """Without the `sha256` of the network's weights, nothing is kept on disk."""
        self._network, self._sha256 = network, sha256
        self._sessions: dict[tuple[int, ...], Any] = {}
        self._asked: Counter[tuple[int, ...]] = Counter()
        self._starting = threading.Lock()

    def features(self, images: Tensor) -> dict[str, Tensor] | None:
        if not self._network.preprocess_is_exportable:
            with one_thread():
                images = self._network.preprocess(images)
        return self.run(images)

    def run(self, images: Tensor) -> dict[str, Tensor] | None:
        """The graph alone, after any preprocessing that could not be exported."""
        if not (session := self._session_for(images)):
            return None

        def one(pixels: np.ndarray) -> list[np.ndarray]:
            return session.run(None, {"pixels": pixels[None]})

        batch = np.ascontiguousarray(images.permute(0, 2, 3, 1))
        if len(batch) == 1:
            outputs = one(batch[0])
        else:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                outputs = list(map(np.concatenate, zip(*pool.map(one, batch), strict=True)))
        names = (output.name for output in session.get_outputs())
        return dict(zip(names, map(torch.from_numpy, outputs), strict=True))

    def _session_for(self, images: Tensor) -> Any:
        """One that rounds answers from the first image on, so that an image has one answer.
        While any other starts, other threads carry on in PyTorch."""
        shape, at_once = tuple(images.shape[1:]), self._network.engine_rounds
        self._asked[shape] += len(images)
        with self._starting if at_once else nullcontext():
            if shape not in self._sessions and (at_once or self._asked[shape] >= EAGER_IMAGES):
                self._sessions[shape] = None
                try:
                    self._sessions[shape] = self._start(images[:1])
                except Exception:  # The exporter and the runtime have no common kind.
                    logging.getLogger(__name__).warning("Staying with PyTorch.", exc_info=True)
            return self._sessions.get(shape)

    def _start(self, example: Tensor) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for Windows builds, which ignore the variable
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1 if self._network.small else torch.get_num_threads()
        settings.log_severity_level = 3
        # A thread that spins for long takes a core from the gate, or from another visitor.
        settings.add_session_config_entry("session.intra_op.spin_duration_us", "50")
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        providers = ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(self._graph(example), settings, providers)
        page_out(self._network)
        return_freed_memory()
        return session

    def _graph(self, example: Tensor) -> bytes | Path:
        """A file where possible, because a session keeps any bytes that it is given."""
        if not self._sha256:
            return _export(self._network, example)
        made_from = _digest(f"{self._sha256} {example.shape} {_code_version()}".encode())
        with suppress(OSError):
            for path in cache_folder("engines").glob(f"{made_from}-*"):
                if path.stem.endswith(_digest(path.read_bytes())):
                    path.touch()
                    return path
        graph = _export(self._network, example)
        with suppress(OSError):  # A read-only or full disk only costs the next start some time.
            path = cache_folder("engines") / f"{made_from}-{_digest(graph)}.onnx"
            with FileLock(path.parent.with_suffix(".lock")):  # Another process may be at it too.
                write_atomically(path, graph)
                for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-MOST_CACHED]:
                    old.unlink()
            return path
        return graph


def one_thread() -> AbstractContextManager[object]:
    """Keeps a little PyTorch work on the calling thread. Its helpers would go on spinning for
    milliseconds afterwards, on the cores that an engine needs."""
    torch.get_num_threads()  # A thread's first call to PyTorch would undo the limit.
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


class _Trunk(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.named(pixels.permute(0, 3, 1, 2)).values())

    def named(self, images: Tensor) -> dict[str, Tensor]:
        network = self.network
        return (network.features if network.preprocess_is_exportable else network.trunk)(images)


def _export(network: Any, example: Tensor) -> bytes:
    graph, side = io.BytesIO(), example.shape[-1]
    # The tracing exporter is deprecated, but takes a second where its successor takes twenty.
    with _exporting, torch.inference_mode(False), torch.no_grad(), network.exporting(side):
        warnings.filterwarnings("ignore", category=torch.jit.TracerWarning)
        warnings.filterwarnings("ignore", module=r"torch\.onnx|skin_models\.models\.engine")
        torch.onnx.export(
            _Trunk(network).eval(),
            (example.permute(0, 2, 3, 1).clone(),),
            graph,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=list(_Trunk(network).named(example)),
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    sources = sorted(
        path for name in ("models", "imaging") for path in package.glob(f"{name}/*.py")
    )
    return _digest(b"".join(map(Path.read_bytes, sources)))
