"""Datasets that came as a zip. One is kept while it is chosen, or while a run trained on it is."""

import secrets
from pathlib import Path

from filelock import FileLock

from skin_models.data.archives import unpack
from skin_models.files import data_folder, safe_name, sweep
from skin_models.runs.store import all_runs


class UploadedDataset:
    def __init__(self, archive: Path, name: str) -> None:
        home = data_folder("datasets") / secrets.token_hex(8)
        self.folder = home / safe_name(Path(name).stem)
        self._hold = FileLock(home.with_suffix(".lock"), thread_local=False)
        self._hold.acquire()
        try:
            unpack(archive, self.folder, name)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        self._hold.release()
        sweep_datasets()


def sweep_datasets() -> None:
    needed = {run.record.job.dataset.parent for run in all_runs() if run.record.job}
    sweep(data_folder("datasets"), needed)
