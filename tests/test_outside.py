import shutil

import pytest
from sklearn.metrics import roc_auc_score

import skin_models
from skin_models.data.datasets import open_dataset
from skin_models.models.weights import read_card
from skin_models.render.card_wording import card_paragraphs
from tests.drawing import BLUE, BROWN, RED, class_folders, lesion, save

MELANOMA = "Malignant,Malignant melanocytic proliferations (Melanoma)"
TERMS = [
    (f'{MELANOMA},"Melanoma, NOS"', "MEL"),
    (f"{MELANOMA},Melanoma in situ", "MEL"),
    ("Benign,Benign melanocytic proliferations,Nevus", "NV"),
    ("Benign,Benign soft tissue proliferations - Vascular,", "VASC"),
    ("Benign,,", "Benign"),
    ("Benign,Flat melanotic pigmentations,Lentigo NOS", "Lentigo NOS"),
    ("Malignant,,", "Malignant"),
]


@pytest.fixture
def download(tmp_path):
    rows = ["isic_id,diagnosis_1,diagnosis_2,diagnosis_3"]
    for number, (terms, _) in enumerate(TERMS):
        picture = lesion(48, 64, colour=(BROWN, RED, BLUE)[number % 3], seed=500 + number)
        save(tmp_path / "clinic" / f"ISIC_900000{number}.png", picture)
        rows.append(f"ISIC_900000{number},{terms}")
    (tmp_path / "clinic" / "metadata.csv").write_text("\n".join(rows))
    return tmp_path / "clinic"


def expected_auc(download, model):
    """The lesion that is only known to be malignant counts on neither side."""
    images = sorted(download.glob("ISIC_9*"))[:-1]
    shares = [skin_models.analyse(image, model).probabilities["MEL"] for image in images]
    return roc_auc_score([1, 1, 0, 0, 0, 0], shares)


def test_an_archive_download_is_a_dataset(download):
    assert [case.label for case in open_dataset(download).cases] == [label for _, label in TERMS]


def test_class_folders_outrank_an_archive_table_left_beside_them(download):
    for number, image in enumerate(sorted(download.glob("*.png"))):
        (download / "ab"[number % 2]).mkdir(exist_ok=True)
        shutil.move(image, download / "ab"[number % 2])
    assert open_dataset(download).classes == ("a", "b")


def test_evaluate_ranks_melanoma_against_classes_that_the_model_lacks(download, command):
    out = command("evaluate", download, "--model", "lstm-cnn", "--split", "all").out
    assert f"Melanoma AUC {expected_auc(download, 'lstm-cnn'):.3f}" in out
    assert "on 6 images" in out


def test_the_card_reports_outside_images_but_not_copies_of_its_own(download, tmp_path, command):
    home = class_folders(tmp_path / "home", {"MEL": BROWN, "NV": RED})
    shutil.copy(home / "MEL" / "0-0.png", download / "copy.png")
    with (download / "metadata.csv").open("a") as table:
        table.write(f"\ncopy,{MELANOMA},")
    run = tmp_path / "run"
    how = ("--model", "lstm-cnn", "--minutes", 0.01, "--outside", download, "--out", run)
    assert "1 images of clinic are left out" in command("train", home, *how).err
    (score,) = read_card(run).outside
    assert (score.name, score.images, score.melanomas) == ("clinic", 6, 2)
    assert score.auc == pytest.approx(expected_auc(download, run))
    assert f"{score.auc:.2f}" in card_paragraphs(read_card(run))["At other clinics"]


def test_an_outside_check_without_melanoma_is_refused_before_training(
    two_colours, download, tmp_path, command
):
    how = ("--model", "lstm-cnn", "--outside", download, "--out", tmp_path / "run")
    assert "no such class" in command("train", two_colours, *how).err
    assert not list(tmp_path.glob("run/*.safetensors"))


def test_every_shipped_card_gives_melanoma_auc_at_home_and_outside(model_id):
    card = read_card(model_id)
    paragraph = card_paragraphs(card)["At other clinics"]
    assert f"{card.scores['test'].classes['MEL'].auc:.2f} on its own test images" in paragraph
    assert f"{card.outside[0].auc:.2f} (" in paragraph
