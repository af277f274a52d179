import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skin_models
from skin_models.classroom import index as indexing
from skin_models.classroom.index import Index, build_index
from skin_models.classroom.library import Library, names_it
from skin_models.classroom.quiz import Attempt, next_case, score
from skin_models.classroom.rounds import Round
from skin_models.errors import SkinModelsError
from skin_models.imaging.edits import RINGS, Edits, edited
from skin_models.training.progress import Watcher
from tests.drawing import lesion, save


@pytest.fixture(scope="module")
def library(clinic):
    return Library.open(clinic)


def test_a_lesion_that_the_models_trained_on_is_kept_out_whole(library):
    left_out = {
        case.path.stem for key, case in library.cases.items() if key not in library.untrained
    }
    assert left_out == {"ISIC_0024306", "mel-secret-1"}


def test_the_index_finds_look_alikes_of_other_lesions_and_follows_the_files(
    clinic, tmp_path, monkeypatch
):
    monkeypatch.setattr(indexing, "MODELS", ["lstm-cnn"])
    monkeypatch.setattr(indexing, "EMBEDDER", "lstm-cnn")
    monkeypatch.setattr(indexing, "SAME_IMAGE", 0.99999)
    library = Library.open(shutil.copytree(clinic, tmp_path / "library"))
    (library.dataset.folder / "nv-secret-2.png").write_text("spoilt")
    build_index(library, Watcher())
    index, key = Index(library), library.by_stem["vasc-secret-4"]
    own = skin_models.analyse(library.cases[key].path, "lstm-cnn")
    assert index.complete
    assert index.answers(key) == {"lstm-cnn": own.top}
    found = [library.cases[one] for one in index.most_like(own.embedding(), None, 3)]
    assert [case.label for case in found] == ["VASC"] * 3
    assert len({case.lesion for case in (*found, library.cases[key])}) == 4
    save(library.cases[key].path, lesion(60, 80))
    assert Index(library).answers(key) == {}


def test_a_zips_index_lasts_until_the_zip_changes(clinic, tmp_path, home, monkeypatch):
    monkeypatch.setattr(indexing, "MODELS", ["lstm-cnn"])
    monkeypatch.setattr(indexing, "EMBEDDER", "lstm-cnn")
    archive = Path(shutil.make_archive(tmp_path / "cases", "zip", clinic))
    build_index(Library.open(archive), Watcher())
    assert Index(Library.open(archive)).complete
    os.utime(archive, (0, 0))
    assert not Index(Library.open(archive)).entries


def attempt(label, first, final=None, model="DF", case=""):
    return Attempt(case=case, label=label, first=first, final=final or first, model=model)


def test_the_score_counts_misses_and_changes_of_mind(library):
    attempts = [attempt("MEL", "MEL", "NV", "NV"), attempt("NV", "DF", "NV", "NV")]
    found = score([*attempts, attempt("MEL", "MEL", "BCC", "NV")], Index(library))
    assert (found.alone.right, found.advised.right, found.adviser.right) == (2, 1, 1)
    assert (found.alone.melanomas_missed, found.advised.melanomas_missed) == (0, 2)
    assert (found.talked_out, found.talked_in) == (1, 1)
    assert [names_it("BCC", label) for label in ("Malignant", "benign")] == [True, False]


def test_missed_diagnoses_come_back_more_often_and_a_set_keeps_its_order(library):
    cases, missed = library.untrained, [attempt("VASC", "NV")] * 2
    drawn = Counter(cases[next_case(cases, missed, str(n), False)].label for n in range(300))
    assert drawn["VASC"] > 3 * max(drawn["MEL"], drawn["NV"])
    attempts = []
    for _ in cases:
        attempts.append(attempt("NV", "NV", case=next_case(cases, attempts, "", True)))
    assert [one.case for one in attempts] == list(cases)


def test_a_phone_has_one_vote_and_none_once_the_answer_has_shown(library):
    played = Round(library, dict.fromkeys(list(library.cases)[:2], ""))
    played.go_to(1)
    for visitor, label in (("a", "NV"), ("b", "NV"), ("a", "MEL")):
        played.vote(visitor, 0, label)
    assert played.counts() == {"MEL": 1, "NV": 1}
    for position in (0, 2, 1, 5):
        played.go_to(position)
        with pytest.raises(SkinModelsError, match="closed"):
            played.vote("c", 0, "NV")
    assert [row[3:] for row in played.rows()] == [["voter", "vote"], ["1", "MEL"], ["2", "NV"]]


CHANGES = {
    **{"rotate": 90, "blur": 5, "hue": 30, "saturation": 0, "brightness": 0.5, "hair": 5},
    **dict.fromkeys(("ruler", "ink", "vignette", "hide_lesion"), True),
    **{"dabs": ((0.5, 0.5),), "band": "all", "ring": "4-8"},
}


@given(
    shape=st.tuples(st.integers(32, 150), st.integers(32, 150)),
    names=st.sets(st.sampled_from(sorted(CHANGES)), min_size=1),
)
def test_edits_change_the_picture_but_not_its_shape_or_the_original(shape, names):
    image = lesion(*shape)
    kept, outline = image.copy(), image[..., 1] < 125
    changed = edited(image, outline, Edits(**{name: CHANGES[name] for name in names}))
    assert (changed.shape, changed.dtype) == (image.shape, np.uint8)
    assert not np.array_equal(changed, image)
    assert np.array_equal(edited(image, outline, Edits()), kept)


def test_a_ring_and_a_band_remove_just_their_own_pattern():
    def stripes(cycles):
        row = np.rint(128 + 60 * np.cos(2 * np.pi * cycles * np.arange(128) / 128))
        return np.broadcast_to(row[None, :, None], (96, 128, 3)).astype(np.uint8)

    def left(image, **edit):
        return edited(image, np.zeros((96, 128), bool), Edits(**edit)).std() / image.std()

    assert [left(stripes(10), ring=ring) < 0.05 for ring in RINGS] == [r == "8-16" for r in RINGS]
    assert left(stripes(64), band="LH", level=1) == 0
    assert left(stripes(64), band="HL", level=1) == 1
