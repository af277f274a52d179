from pathlib import Path

import httpx
import pytest

from skin_models.data import examples, ham10000
from skin_models.data.datasets import open_dataset
from skin_models.render.case_wording import credit
from tests.archive import mock_archive

IDS = [f"ISIC_90000{number:02}" for number in range(9)]


@pytest.fixture
def archive(home, monkeypatch):
    monkeypatch.setattr(examples, "example_ids", lambda _: IDS)
    monkeypatch.setattr(examples, "PAUSES", (0, 0, 0))
    with mock_archive() as server:
        monkeypatch.setenv("SKIN_MODELS_ISIC_ARCHIVE", server.address)
        yield server


def test_the_lists_hold_only_test_images():
    for name in (examples.CASES, examples.TRAINING):
        assert {ham10000.shipped_split(Path(one)) for one in examples.example_ids(name)} == {"test"}


def test_a_download_follows_the_pages_and_outlasts_passing_faults(archive, command, monkeypatch):
    monkeypatch.setattr(examples, "TIMEOUT", httpx.Timeout(0.4))
    archive.faults = {"search": [503, "slow", 200, 429], "image": ["cut", "short", 502]}
    assert "non-commercial" in command("examples").out
    dataset = open_dataset(examples.downloaded(examples.CASES))
    assert [case.label for case in dataset.cases] == ["NV", "AKIEC", "DF"] * 3
    assert dataset.cases[0].facts.years == 50
    assert credit(dataset.cases[0]) == "Image: A clinic, CC-BY-NC"


def test_a_half_finished_download_is_no_library_and_carries_on(archive, command):
    archive.faults = {"image": [200] * 5 + ["cut"] * 99}
    assert "what has arrived is kept" in command("examples").err
    assert examples.downloaded(examples.CASES) is None
    assert len(list(examples.example_folder(examples.CASES).iterdir())) == 5
    archive.faults, archive.asked = {}, []
    assert command("examples").status == 0
    assert sum(path.startswith("/files") for path in archive.asked) == 4
    next(examples.example_folder(examples.CASES).glob("*.jpg")).unlink()
    assert "9 of 9 are in" in command("examples").out


@pytest.mark.parametrize(("fault", "said"), [(400, "status 400"), ("portal", "want a sign-in")])
def test_a_refusal_is_not_tried_again(archive, command, fault, said):
    archive.faults = {"search": [fault]}
    assert said in command("examples").err
    assert len(archive.asked) == 1


def test_offline_it_says_so_without_waiting(archive, command, monkeypatch):
    archive.shutdown()
    archive.server_close()
    monkeypatch.setattr(examples, "PAUSES", (None,))  # Any pause would raise.
    assert "cannot be reached" in command("examples").err
