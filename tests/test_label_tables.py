import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from skin_models.data import archives, survey
from skin_models.data.datasets import open_dataset
from skin_models.data.tables import Columns
from skin_models.errors import DatasetError
from tests.drawing import BLUE, RED, class_folders, lesion, save

NAMES = [f"ISIC_900000{number}" for number in range(6)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Gives the labels of six images, in two folders that are no classes, under some tables."""
    folder = tmp_path_factory.mktemp("tabled")
    for number, name in enumerate(NAMES):
        save(folder / "all" / f"{name}.png", lesion(40, 40, seed=number))
    save(folder / "HAM10000_segmentations_lesion_tschandl" / f"{NAMES[0]}.png", lesion(40, 40))

    def labels(*tables, named=None, suffix=".csv", whole=False):
        for old in folder.glob("table*"):
            old.unlink()
        for number, table in enumerate(tables):
            content = table if isinstance(table, bytes) else table.encode()
            (folder / f"table{number}{suffix}").write_bytes(content)
        dataset = open_dataset(folder, named=named)
        return dataset if whole else [case.label for case in dataset.cases]

    return labels


def table(header, *cells):
    return "\n".join([header, *(f"{name},{cells[n % len(cells)]}" for n, name in enumerate(NAMES))])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            table("image_id,melanoma,seborrheic_keratosis", "1.0,0.0", "0.0,0.0", "0.0,1.0"),
            ["MEL", "NV", "BKL"] * 2,
        ),
        (
            table("image,MEL,AK,SCC,UNK", "1.0,0.0,0.0,0.0", "0.0,1.0,0.0,0.0", "0.0,0.0,1.0,0.0"),
            ["MEL", "AK", "SCC"] * 2,
        ),
        (
            table(
                "image_name,diagnosis,benign_malignant,target", "unknown,benign,0", "x,malignant,1"
            ),
            ["benign", "malignant"] * 3,
        ),
        (table("Bild,Befund", "Nävus", "Melanom"), ["Nävus", "Melanom"] * 3),
        (table("画像,診断", "母斑", "黒色腫"), ["母斑", "黒色腫"] * 3),
        (table("", "mel", "nv"), ["MEL", "NV"] * 3),
        (table("Photo,Camera,Diagnóstico", "a,mel", "b,mel", "a,nv"), ["MEL", "MEL", "NV"] * 2),
    ],
)
def test_each_form_of_table_gives_its_diagnoses(read, text, expected):
    assert read(text) == expected


@given(
    delimiter=st.sampled_from(",;\t"),
    title=st.sampled_from(["", "Study, 2024", "Export\n\nFile"]),
    mark=st.sampled_from(["", "\ufeff"]),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    spell=st.sampled_from([str, str.upper, str.lower, " {} ".format]),
    suffix=st.sampled_from(["", ".png", ".JPG"]),
    header=st.sampled_from([["Image ID", "Diagnosis"], ["Aufnahme", "Befund"]]),
)
def test_however_it_was_saved_it_reads_the_same(
    read, delimiter, title, mark, ending, spell, suffix, header
):
    rows = [
        header,
        *([name + suffix, ("MEL", "Melanoma", "nv")[n % 3]] for n, name in enumerate(NAMES)),
    ]
    text = ending.join([title, *(delimiter.join(map(spell, row)) for row in rows), delimiter])
    named = Columns(label=header[1])
    assert read(mark + text, named=named) == ["MEL", "MEL", "NV"] * 2


def test_a_workbook_reads_like_a_csv(read):
    book, content = Workbook(), io.BytesIO()
    book.active.append(["Notes about the study"])
    sheet = book.create_sheet()
    for row in (
        ["Clinic list"],
        [],
        ["Bild", "Klasse"],
        *([n, i % 2] for i, n in enumerate(NAMES)),
    ):
        sheet.append(row)
    book.save(content)
    assert read(content.getvalue(), suffix=".xlsx") == ["0", "1"] * 3


def test_ambiguous_columns_are_named_and_can_be_chosen(read):
    text = table("image,Befund,Kamera,Fall", "a,x,1", "b,y,1", "a,y,2")
    with pytest.raises(DatasetError, match="“Befund”, “Kamera”"):
        read(text)
    dataset = read(text, named=Columns(label="kamera", group="Fall"), whole=True)
    assert dataset.classes == ("x", "y")
    assert len({case.lesion for case in dataset.cases}) == 2
    with pytest.raises(DatasetError, match="has a column “dx”"):
        read(text, named=Columns(label="dx"))
    with pytest.raises(DatasetError, match="not UTF-8"):
        read(table("image,dx", "Nävus", "mel").encode("cp1252"))


def test_a_second_table_adds_patients_and_facts(read):
    facts = table("image,age_approx,Patient ID", "55,p1", "55,p1", "30,unknown")
    dataset = read(table("image,MEL,NV", "1,0", "0,1"), facts, whole=True)
    assert len({case.lesion for case in dataset.cases}) == 3
    assert [case.facts.years for case in dataset.cases] == [55, 55, 30] * 2
    assert "together by patient" in survey.origins(dataset)


def test_folders_and_a_table_that_disagree_are_not_guessed_between(tmp_path):
    class_folders(tmp_path, {"part 1": RED, "part 2": BLUE}, count=3)
    rows = [f"part {a + 1}/{a}-{n}.png,{'xy'[n % 2]}" for a in range(2) for n in range(3)]
    (tmp_path / "list.csv").write_text("\n".join(["Bild,Befund", *rows]))
    with pytest.raises(DatasetError, match="could be its folders' names, or the column “Befund”"):
        open_dataset(tmp_path)
    assert open_dataset(tmp_path, named=Columns(label="folders")).classes == ("part 1", "part 2")
    assert open_dataset(tmp_path, named=Columns(label="Befund")).classes == ("x", "y")


def test_paths_tell_files_of_one_name_apart(tmp_path):
    for number, folder in enumerate("ab"):
        save(tmp_path / folder / "1.png", lesion(40, 40, seed=number))
    (tmp_path / "labels.csv").write_text("file,label\nC:\\photos\\a\\1.png,mel\nb/1,nv")
    assert [case.label for case in open_dataset(tmp_path).cases] == ["MEL", "NV"]


def test_data_names_copies_and_warns_of_images_that_the_shipped_weights_saw(tmp_path, command):
    class_folders(tmp_path / "train", {"a": RED, "b": BLUE}, count=4)
    save(tmp_path / "train" / "b" / "again.png", lesion(48, 64, colour=RED, seed=0))
    save(tmp_path / "test" / "a" / "ISIC_0024306.png", lesion(40, 40))
    result = command("data", tmp_path)
    assert "a/0-0.png (= b/again.png) has a copy with another diagnosis" in result.out
    assert "trained on 1 of these 1 test images" in result.err


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_a_zip_of_a_folder_is_that_folder(two_colours, tmp_path):
    files = {f"wrap/{p.parent.name}/{p.name}": p.read_bytes() for p in two_colours.rglob("*.png")}
    archive = zipped(tmp_path / "set.zip", files | {"__MACOSX/wrap/red/._0-0.png": b""})
    assert open_dataset(archive).fingerprint() == open_dataset(two_colours).fingerprint()


def test_a_zip_keeps_an_empty_class_so_that_the_other_is_not_taken_for_a_wrapper(tmp_path):
    archive = zipped(tmp_path / "set.zip", {"nevus/": b"", "melanoma/patient/a.png": b""})
    archives.unpack(archive, into := tmp_path / "into", "set.zip")
    assert sorted(into.iterdir()) == [into / "melanoma", into / "nevus"]


def with_undeclared_name(archive, placeholder, name):
    archive.write_bytes(archive.read_bytes().replace(placeholder, name))
    return archive


def test_accented_names_in_a_zip_are_read_as_python_and_macos_write_them(tmp_path):
    archive = zipped(tmp_path / "set.zip", {"CP43/": b"", "bläu/a.png": b"", "MACOS/b.png": b""})
    with_undeclared_name(archive, b"CP43", "bläu".encode("cp437"))
    with_undeclared_name(archive, b"MACOS", "bläu".encode())
    archives.unpack(archive, into := tmp_path / "into", "set.zip")
    assert sorted(into.glob("*/*")) == [into / "bläu/a.png", into / "bläu/b.png"]
    assert list(into.iterdir()) == [into / "bläu"]


def test_a_zip_whose_files_are_named_in_an_unknown_encoding_says_so(tmp_path):
    archive = zipped(tmp_path / "set.zip", {"NAME/a.png": b""})
    with pytest.raises(DatasetError, match="not UTF-8"):
        open_dataset(with_undeclared_name(archive, b"NAME", "узел".encode("cp866")))


@pytest.mark.parametrize("name", ["../out.png", "/abs.png", "a\\..\\..\\out.png", "C:\\out.png"])
def test_a_zip_that_leaves_its_folder_is_refused_before_anything_is_written(tmp_path, name):
    archive = zipped(tmp_path / "set.zip", {"fine.png": b"", name: b""})
    with pytest.raises(DatasetError, match="leaves its folder"):
        archives.unpack(archive, tmp_path / "into", "set.zip")
    assert list(tmp_path.iterdir()) == [archive]


def test_a_zip_that_is_too_large_or_broken_says_so(tmp_path):
    archive = zipped(tmp_path / "set.zip", {"zeros": bytes(2**20)})
    with pytest.raises(DatasetError, match="the limit is"):
        archives.unpack(archive, tmp_path / "into", "set.zip", most_bytes=2**19)
    assert not (tmp_path / "into").exists()
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(DatasetError, match="damaged or cut off"):
        open_dataset(archive)
