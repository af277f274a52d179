"""What a worker does with a run's folder."""

from pathlib import Path

from skin_models.data.datasets import open_dataset
from skin_models.errors import TrainingError
from skin_models.files import write_atomically
from skin_models.runs.review import review_of
from skin_models.runs.store import REVIEW_FILE, Run
from skin_models.training.evaluation import Evaluation
from skin_models.training.progress import Watcher
from skin_models.training.run import train
from skin_models.training.state import CHECKPOINT_FILE, Check


def carry_out(folder: Path, watcher: Watcher) -> None:
    run = Run(folder)
    job = run.job

    def keep_review(evaluation: Evaluation, checks: list[Check]) -> None:
        review = review_of(evaluation, checks)
        write_atomically(folder / REVIEW_FILE, review.model_dump_json().encode())

    with run.claimed():
        dataset = open_dataset(job.dataset, named=job.columns)
        if dataset.fingerprint() != job.plan.dataset:
            raise TrainingError("The dataset has changed since this run began: start a new one.")
        train(dataset, job.plan, folder, watcher, job.minutes, on_scored=keep_review)
        (folder / CHECKPOINT_FILE).unlink()
