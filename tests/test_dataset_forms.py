"""Datasets as people really arrange and save them. No image is decoded, so a few bytes do."""

import re
import zipfile
from collections import Counter

import pytest
from openpyxl import Workbook

from skin_models.data import survey
from skin_models.data.datasets import open_dataset
from skin_models.data.diagnoses import FULL_NAMES, class_names, matched
from skin_models.data.folders import images_among
from skin_models.data.tables import Columns
from skin_models.errors import DatasetError
from tests.drawing import lesion, save

NUMBERS = range(24)
LABELS = ["MEL", "NV"] * 12
SIDES = ["train"] * 12 + ["val"] * 4 + ["test"] * 8


def spelled(pattern, n):
    fields = {"dx": LABELS[n], "side": SIDES[n], "pair": n // 2, "turn": n % 2 + 1}
    return pattern.format(n=n, next=n + 1, back=23 - n, **fields)


def table(header="image,dx", row="{n}.jpg,{dx}", numbers=NUMBERS):
    return "\n".join([header, *(spelled(row, n) for n in numbers)])


def sheet_of(book, text, title="Sheet"):
    sheet = book.create_sheet(title)
    for line in text.splitlines():
        sheet.append(line.split(","))
    return sheet


@pytest.fixture
def read(tmp_path):
    """Each image holds its number, which gives the label and the side that it should get."""

    def opened(files, images="{n}.jpg", **named):
        names = [spelled(images, n) for n in NUMBERS] if isinstance(images, str) else images
        for name, text in ({name: str(n) for n, name in enumerate(names)} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return open_dataset(tmp_path, named=Columns(**named))

    return opened


def each(dataset, field):
    cases = sorted(dataset.cases, key=lambda case: int(case.path.read_text()))
    return [getattr(case, field) for case in cases]


@pytest.mark.parametrize(
    "text",
    [
        table("image_id,filename,dx", "{next},{n}.jpg,{dx}"),
        table("image_id,path,dx", "{next},{n}.jpg,{dx}"),
        table("image_id,filename,dx", "{n},{n}.jpg,{dx}"),
        table("photo,dx,type", "{n}.jpg,{dx},image"),
        table("image,dx,notes", "{n}.jpg,{dx},x").replace("4.jpg,MEL,x", "4.jpg,MEL,image"),
        table("image,dx,notes", '{n}.jpg,{dx},"a; b\nc; ""d""\ne; f"'),
        table("image,dx,notes", '{n}.jpg,{dx},"big" one'),
        table(numbers=range(9)) + "\n" + table(numbers=range(9, 24)),
    ],
    ids=lambda text: text[:40],
)
def test_other_columns_do_not_disturb_the_labels(read, text):
    dataset = read({"labels.csv": text})
    assert (each(dataset, "label"), dataset.problems) == (LABELS, ())


@pytest.mark.parametrize(
    ("files", "images", "cause"),
    [
        (
            {"a.csv": table("image_id,filename,dx", "{back},{n}.jpg,{dx}")},
            "{n}.jpg",
            "“image_id” and “filename” of a.csv",
        ),
        ({"a.csv": table().replace("\n5.jpg,", '\n5.jpg,"')}, "{n}.jpg", "not closed, in row 7"),
        ({"a.csv": table(row="{n},{dx}")}, "{n:04}.jpg", "leading zeros"),
        ({"a.txt": table(), "README.txt": "About"}, "{n}.jpg", "^a.txt may hold the diagnoses"),
        ({"a.xls": ""}, "part {turn}/{n}.jpg", "^a.xls may hold the diagnoses"),
        ({"holdout/NV/a.jpg": ""}, "train/{dx}/{n}.jpg", "“holdout” holds classes"),
        ({"README.txt": "About"}, "melanoma/patient {pair}/{n}.jpg", "has no labels"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, files, images, cause):
    with pytest.raises(DatasetError, match=cause):
        read(files, images)


@pytest.mark.parametrize(
    ("files", "images"),
    [
        ({"labels.csv": table()}, "images/{side}/{n}.jpg"),
        ({"README.txt": "About"}, "data/{side}/{dx}/{n}.jpg"),
        ({}, "{side}_set/{dx}/{n}.jpg"),
        ({}, "{dx}/{side}/{n}.jpg"),
        ({}, [spelled("{side}/{dx}/{n}.jpg", n).replace("val", "dev") for n in NUMBERS]),
        ({"split.csv": table("image_id,dx,split", "{n},{dx},{side}")}, "{n}.jpg"),
        ({"split.csv": table("image_id,dx,split", "{n},{dx},{side}")}, "part {turn}/{n}.jpg"),
        (
            {f"{s}.csv": table(numbers=[n for n in NUMBERS if SIDES[n] == s]) for s in SIDES},
            "{n}.jpg",
        ),
    ],
)
def test_a_given_split_is_obeyed(read, files, images):
    dataset = read(files, images)
    assert (each(dataset, "label"), each(dataset, "split")) == (LABELS, SIDES)


@pytest.mark.parametrize(
    ("files", "images"),
    [
        ({"train.csv": table(), "jpeg/test/unlabelled.jpg": ""}, "jpeg/train/{n}.jpg"),
        ({"patch test/a.jpg": ""}, "{dx}/{n}.jpg"),
        ({"train_fold_1.csv": table(), "val_fold_2.csv": table()}, "{n}.jpg"),
    ],
)
def test_a_name_alone_is_no_split(read, files, images):
    assert read(files, images).split_origin == "an 80/10/10 draw"


@pytest.mark.parametrize("name", ["{}/labels.csv", "{}.csv"])
def test_a_table_means_its_own_files_where_the_sides_share_names(read, name):
    images = [f"{'train' if n < 15 else 'test'}/{n % 15}.jpg" for n in NUMBERS]
    test = "\n".join(["image,dx", *(f"{n - 15},{LABELS[n]}" for n in range(15, 24))])
    files = {name.format("train"): table(numbers=range(15)), name.format("test"): test}
    dataset = read(files, images)
    assert (each(dataset, "label"), len(dataset.split("test"))) == (LABELS, 9)


def test_a_workbook_with_merged_ids_and_a_wrong_size_is_read_whole(read, tmp_path):
    book, path = Workbook(), tmp_path / "labels.xlsx"
    sheet = sheet_of(book, table("Patient No,image,dx", "P{pair},{n}.jpg,{dx}"))
    for row in range(2, 26, 2):
        sheet.merge_cells(f"A{row}:A{row + 1}")
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(rb'dimension ref="[^"]*', b'dimension ref="A1', part))
    assert each(read({}), "ids") == [{f"patient p{n // 2}"} for n in NUMBERS]


def test_worksheets_named_after_the_sides_give_the_split(read, tmp_path):
    book = Workbook()
    for side in set(SIDES):
        sheet_of(book, table(numbers=[n for n in NUMBERS if SIDES[n] == side]), side.title())
    book.save(tmp_path / "labels.xlsx")
    assert each(read({}), "split") == SIDES


def test_images_without_an_id_are_counted(read):
    text = table("image,dx,patient", "{n}.jpg,{dx},P{pair}").replace("P7", "")
    assert survey.warnings(read({"a.csv": text}))[0].startswith("2 of the 24 images have no")


def test_lesions_numbered_within_each_patient_stay_together_by_patient(read):
    text = table("image,dx,patient_id,lesion_id", "{n}.jpg,{dx},P{pair},{turn}")
    dataset = read({"a.csv": text})
    assert list(Counter(each(dataset, "lesion")).values()) == [2] * 12
    with pytest.raises(DatasetError, match="column “lesion_id”"):
        read({"a.csv": text.replace("P7", "")})


def test_a_studys_arms_are_not_taken_for_ids(read):
    files = {"a.csv": table("image,dx,patient_id,Group", "{n}.jpg,{dx},P{pair},arm {turn}")}
    with pytest.raises(DatasetError, match="column “Group”"):
        read(files)
    dataset = read(files, group="patient_id")
    assert each(dataset, "ids") == [{f"patient p{n // 2}"} for n in NUMBERS]
    assert set(each(dataset, "split")) == set(SIDES)


def test_an_archive_id_is_no_lesion_id(read, tmp_path):
    read({"extra/NV/ISIC_9000000.jpg": "", "extra/MEL/a.jpg": "a"}, "main/{dx}/{n}.jpg")
    dataset = open_dataset(tmp_path / "main", [tmp_path / "extra"])
    assert not dataset.has_lesion_ids
    assert "ISIC_" not in survey.origins(dataset)


def test_errors_and_placeholders_are_no_diagnoses(read):
    cells = ["#NV", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "n.a.", "\u2013"]
    rows = (f"{n},{cell}" for n, cell in enumerate(cells))
    dataset = read({"a.csv": "\n".join([table(numbers=range(7, 24)), *rows])})
    assert (dataset.classes, len(dataset.problems)) == (("MEL", "NV"), 7)


def test_class_folders_are_found_among_clutter(read):
    clutter = ["README.txt", "images/Unknown/a.jpg", "images/NV/@eaDir/1.jpg/THUMB.jpg"]
    dataset = read(dict.fromkeys(clutter, ""), "images/{dx}/{n}.jpg")
    assert each(dataset, "label") == LABELS
    assert [problem.image for problem in dataset.problems] == ["a.jpg"]


def test_an_image_needs_no_extension(tmp_path):
    save(tmp_path / "a.png", lesion(40, 40)).rename(tmp_path / "IM000001")
    for name in ("1.2.840.7", "DICOMDIR"):
        (tmp_path / name).write_bytes(bytes(128) + b"DICM")
    for name in ("README", "LICENSE"):
        (tmp_path / name).write_text("About")
    assert [path.name for path in images_among([tmp_path])] == ["1.2.840.7", "IM000001"]


def test_long_names_of_the_diagnoses_are_recognised():
    names = ["Actinic keratosis", "actinic_keratoses", "Benign keratosis-like lesions", "nevi"]
    shipped = matched([*names, "SCC"], tuple(FULL_NAMES))
    assert [shipped.get(name) for name in [*names, "SCC"]] == ["AKIEC", "AKIEC", "BKL", "NV", None]
    assert matched(["Nevi"], ("MEL", "nevi"))["Nevi"] == "nevi"
    assert class_names(["nevi"]) == {"nevi": "nevi"}
