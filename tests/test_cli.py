import csv
import shutil

import pytest
from PIL import Image

import skin_models
from skin_models.data.diagnoses import FULL_NAMES
from skin_models.files import claimed
from skin_models.models.views import View
from skin_models.models.weights import read_card
from skin_models.render import figures
from skin_models.render.spreadsheet import WEIGHING
from tests.drawing import BLUE, RED, class_folders, lesion, save


def test_predict_writes_a_row_each_and_survives_a_bad_file(tmp_path, image_file, command):
    folder = tmp_path / "in"
    save(folder / "deep" / "=1+1.png", lesion())
    (folder / "broken.jpg").write_text("not a picture")
    (folder / "notes.txt").write_text("not looked at")
    result = command("predict", folder, image_file, "--out", tmp_path / "out.csv")
    broken, formula, good = csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines())
    assert result.status == 1
    assert list(good) == ["image", *FULL_NAMES, "top", "status", "message", "path", *WEIGHING]
    assert (good["image"], good["status"], good["path"]) == ("lesion", "ok", str(image_file))
    assert good["top"] == skin_models.analyse(image_file).top
    assert (broken["status"], broken["MEL"], broken["top"]) == ("unreadable", "", "")
    assert broken["message"].startswith("broken.jpg is not an image")
    assert formula["image"] == "'=1+1"


def test_predict_does_not_write_over_an_image(tmp_path, image_file, command):
    other = shutil.copy(image_file, tmp_path / "other.jpg")
    assert command("predict", "--out", other, image_file).status == 1
    assert other.read_bytes() == image_file.read_bytes()


def test_predict_replaces_only_its_own_table_and_only_with_answers(tmp_path, image_file, command):
    out = tmp_path / "table.csv"
    for image, status in ((image_file, 0), (image_file, 0), (tmp_path / "typo", 1)):
        assert command("predict", image, "--out", out).status == status
        assert ",ok," in out.read_text("utf-8")
    for labels in ("image,dx\na,mel\n", out.read_text("utf-8").replace("alert", "alert,notes")):
        out.write_text(labels, "utf-8")
        assert "holds more than predictions" in command("predict", image_file, "--out", out).err
        assert out.read_text("utf-8") == labels
    assert "ends in .csv" in command("predict", image_file, "--out", tmp_path / "new.xlsx").err


def test_explain_leaves_no_view_of_an_earlier_lesion(tmp_path, image_file, command, monkeypatch):
    def explain(*keys):
        views = [View(key, key, "", bars={"MEL": 1}) for key in keys]
        monkeypatch.setattr(figures, "standalone_views", lambda *_: views)
        return command("explain", image_file, "--out", tmp_path).out

    assert "replace" not in explain("answer", "stale", "renamed")
    (tmp_path / "renamed.png").rename(tmp_path / "kept.png")
    save(tmp_path / "photograph.png", lesion())
    assert "replace the earlier set" in explain("answer")
    assert {path.stem for path in tmp_path.iterdir()} == {"answer", "kept", "photograph"}


def test_explain_saves_every_view(tmp_path, image_file, command, any_model):
    result = command("explain", image_file, "--model", any_model, "--out", tmp_path)
    keys = {view.key for view in skin_models.analyse(image_file, any_model).views()}
    keys |= {"answer", *(f"grad-cam-{label}" for label in FULL_NAMES)}
    assert {path.stem for path in tmp_path.glob("*.png")} == keys
    assert all(Image.open(path).width > 700 for path in tmp_path.iterdir())
    assert "not a diagnosis" in result.out


def test_data_counts_and_names_unreadable_files(tmp_path, command):
    class_folders(tmp_path, {"[bold]a": RED, "b": BLUE}, count=10)
    (tmp_path / "b" / "1-0.png").write_text("spoilt")
    result = command("data", tmp_path)
    rows = [line.split() for line in result.out.splitlines()]
    assert ["[bold]a", "8", "1", "1", "10", "10"] in rows
    assert "1-0.png is not an image" in result.out
    assert "no lesion or patient ids" in result.err


def test_train_then_evaluate_and_predict_with_the_run(two_colours, tmp_path, image_file, command):
    trained = command(
        "train", two_colours, "--model", "lstm-cnn", "--out", tmp_path, "--minutes", 0.03
    )
    assert trained.status == 0
    assert "val balanced accuracy" in trained.err
    scored = command("evaluate", two_colours, "--model", tmp_path, "--split", "all").out
    for word in ("Balanced accuracy", "sensitivity", "specificity", "F1", "AUC", "Confusion"):
        assert word in scored
    assert "has trained on 32 of these images" in scored
    assert command("predict", image_file, "--model", tmp_path).out.startswith("image,blue,red,top")


def test_a_run_knows_its_images_by_their_content(two_colours, tmp_path, command):
    data, run = shutil.copytree(two_colours, tmp_path / "data"), tmp_path / "run"
    how = ("train", data, "--model", "lstm-cnn", "--out", run, "--minutes")
    command(*how, 0.01)
    assert "only scored again" in command(*how, 30).err
    assert read_card(run).training.budget_minutes == 0.01
    with claimed(run, ""):
        assert "is being trained just now" in command(*how, 1).err
    renamed = tmp_path / "renamed"
    for number, path in enumerate(sorted(data.rglob("*.png"))):
        (renamed / path.parent.name).mkdir(parents=True, exist_ok=True)
        path.rename(renamed / path.parent.name / f"{number}.png")
        save(path, lesion(48, 64, seed=500 + number))
    assert "a run on other images" in command(*how, 1).err
    scored = ("--model", run, "--split", "all")
    assert "has trained on 32 of these" in command("evaluate", renamed, *scored).out
    assert "has trained on" not in command("evaluate", data, *scored).out


def test_an_experiment_overwrites_no_other_json(two_colours, tmp_path, command):
    (card := tmp_path / "card.json").write_text("{}")
    assert "not overwritten" in command("experiment", "leakage", two_colours, "--out", card).err
    assert card.read_text() == "{}"


def test_evaluate_says_when_the_shipped_weights_know_the_images(tmp_path, command):
    save(tmp_path / "mel" / "ISIC_0024306.jpg", lesion())
    save(tmp_path / "nv" / "unknown.jpg", lesion(seed=1))
    assert "has trained on 1 of these" in command("evaluate", tmp_path, "--split", "all").out


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        (["evaluate", "{data}"], "are not among the model's"),
        (["evaluate", "{data}/nowhere"], "is not a folder"),
        (["explain", "{data}/gone.jpg", "--out", "{out}"], "gone.jpg does not exist"),
        (["train", "{data}", "--model", "vgg", "--out", "{out}"], "There is no model “vgg”"),
        (
            ["train", "{data}", "--model", "lstm-cnn", "--out", "{out}", "--device", "tpu"],
            "no device",
        ),
    ],
)
def test_mistakes_get_a_sentence(two_colours, tmp_path, command, arguments, sentence):
    result = command(*(word.format(data=two_colours, out=tmp_path) for word in arguments))
    assert result.status == 1
    assert sentence in result.err
