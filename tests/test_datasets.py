import shutil
from collections import defaultdict

import pytest
import torch
from PIL import Image

from skin_models.data.augmentation import Augmentation, augment
from skin_models.data.datasets import open_dataset
from skin_models.data.diagnoses import class_names
from skin_models.data.overlap import in_shipped_training
from skin_models.errors import DatasetError
from tests.drawing import BLUE, RED, class_folders, lesion, save


@pytest.fixture
def tabled(tmp_path):
    """60 images of 20 lesions, with a mask each."""
    folder, rows = tmp_path / "tabled", ["lesion_id,image_id,dx"]
    for number in range(60):
        save(folder / "images" / f"im{number}.png", lesion(40, 40, seed=number))
        save(folder / "outlines" / f"im{number}_segmentation.png", lesion(40, 40))
        rows.append(f"L{number % 20},im{number},{'mel' if number % 2 else 'nv'}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def sides(dataset):
    return {case.path.stem: case.split for case in dataset.cases}


def test_a_drawn_split_keeps_each_lesion_on_one_side(tabled):
    dataset, splits = open_dataset(tabled), defaultdict(set)
    for stem, split in sides(dataset).items():
        splits[int(stem[2:]) % 20].add(split)
    assert (dataset.classes, dataset.problems) == (("MEL", "NV"), ())
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [48, 6, 6]
    assert all(len(found) == 1 for found in splits.values())


def test_a_table_from_a_spreadsheet_gives_the_same_dataset(tabled):
    clean, table = open_dataset(tabled), tabled / "labels.csv"
    text = (
        table.read_text().replace(",mel", ".PNG, Melanoma ").replace(",", ";").replace("dx", "Dx")
    )
    table.write_text(text.replace("\n", "\r\n") + "\r\n;;\r\n", encoding="utf-8-sig")
    assert open_dataset(tabled).fingerprint() == clean.fingerprint()


def test_spellings_of_one_label_are_one_class():
    names = class_names(["mel.", "\uff2e\uff36", "Ke\u0301ratose", "kératose "])
    assert list(names.values()) == ["MEL", "NV", "Kératose", "Kératose"]


def test_split_csv_is_obeyed_but_cannot_leak_a_lesion_into_training(tabled):
    wanted = {f"im{n}": "val" if n % 20 < 2 else "test" if n == 5 else "train" for n in range(60)}
    lines = (f"{image},{split}" for image, split in wanted.items())
    (tabled / "split.csv").write_text("\n".join(["image_id,split", *lines]))
    dataset = open_dataset(tabled)
    del wanted["im25"], wanted["im45"]
    assert sides(dataset) == wanted
    assert "im25.png is left out of train: its lesion is also in test." in map(
        str, dataset.problems
    )


def test_a_split_column_is_obeyed_unless_it_numbers_folds(tabled):
    drawn, table = sides(open_dataset(tabled)), tabled / "labels.csv"
    header, *rows = table.read_text().splitlines()

    def with_column(cells):
        lines = (f"{row},{cell}" for row, cell in zip(rows, cells, strict=True))
        table.write_text("\n".join([f"{header},Split", *lines]))
        return open_dataset(tabled)

    wanted = ["Test" if n % 20 < 7 else "val" if n % 20 < 9 else "train" for n in range(60)]
    dataset = with_column(wanted)
    assert sides(dataset) == {f"im{n}": side.lower() for n, side in enumerate(wanted)}
    assert dataset.split_origin == "the split column of labels.csv"
    assert sides(with_column(n % 5 for n in range(60))) == drawn
    with pytest.raises(DatasetError, match="gives im0 the split “holdout”"):
        with_column(["holdout", *wanted[1:]])


def test_nothing_is_dropped_silently(tabled):
    (tabled / "images" / "im0.png").rename(tabled / "images" / "stray.png")
    with (tabled / "labels.csv").open("a") as table:
        table.write("\nL1,im1,nv")
    assert set(map(str, open_dataset(tabled).problems)) == {
        "im0 is in the table, but has no file.",
        "im1.png is left out: the table gives it conflicting diagnoses.",
        "stray.png is left out: the table gives it no diagnosis.",
    }


def test_a_test_folder_is_kept_and_val_comes_out_of_train(tmp_path):
    class_folders(tmp_path / "train", {"a": RED, "b": BLUE}, count=10)
    class_folders(tmp_path / "Test", {"a": BLUE, "b": RED}, count=3)
    save(tmp_path / "__MACOSX" / "a" / "junk.png", lesion(40, 40))
    dataset = open_dataset(tmp_path)
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [18, 2, 6]
    assert all("Test" in case.path.parts for case in dataset.split("test"))


def test_extra_data_trains_only_and_brings_in_no_held_out_image(tabled, tmp_path):
    alone = open_dataset(tabled)
    extra = class_folders(tmp_path / "extra", {"Melanoma": RED, "NV": BLUE, "wart": RED}, count=2)
    shutil.copy(alone.split("test")[0].path, extra / "NV" / "copy.png")
    joined = sides(open_dataset(tabled, [extra]))
    assert joined == sides(alone) | dict.fromkeys(["0-0", "0-1", "1-0", "1-1"], "train")


def test_a_plain_download_of_ham10000_gets_the_shipped_split(ham10000, tmp_path):
    (tmp_path / "part_1").symlink_to(ham10000 / "images")
    shutil.copy(ham10000 / "HAM10000_metadata.csv", tmp_path / "HAM10000_metadata")
    assert open_dataset(tmp_path).fingerprint() == open_dataset(ham10000).fingerprint()


def test_folders_that_are_not_datasets_say_why(tmp_path):
    with pytest.raises(DatasetError, match="holds no images"):
        open_dataset(tmp_path)
    save(tmp_path / "one.png", lesion(40, 40))
    with pytest.raises(DatasetError, match="has no labels"):
        open_dataset(tmp_path)


def test_mixup_blends_images_and_targets_alike():
    torch.manual_seed(0)
    images = torch.tensor([0.0, 0.5]).view(2, 1, 1, 1).expand(2, 3, 20, 20)
    settings = Augmentation(light=0, tint=0, vignette=0, mixup=1)
    blended, targets = augment(images, torch.eye(2), 16, settings)
    assert blended.shape == (2, 3, 16, 16)
    assert 0 < targets[0, 1] < 0.5
    torch.testing.assert_close(blended.mean((1, 2, 3)), targets[:, 1] / 2, atol=1e-3, rtol=0)


def test_augmentation_stays_on_the_batchs_device():
    settings = Augmentation(vignette=1, erase=1, mixup=1)
    images, targets = torch.empty(4, 3, 40, 40, device="meta"), torch.empty(4, 2, device="meta")
    assert [part.device.type for part in augment(images, targets, 16, settings)] == ["meta"] * 2


def test_a_renamed_and_resized_training_image_is_recognised(ham10000, tmp_path):
    dataset = open_dataset(ham10000)
    for split in ("train", "test"):
        for number, case in enumerate(dataset.split(split)[:20]):
            Image.open(case.path).resize((224, 224)).save(copy := tmp_path / f"{split}{number}.jpg")
            assert in_shipped_training(copy) == (split == "train")
