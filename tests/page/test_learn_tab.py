import csv
import shutil

import pytest
from playwright.sync_api import expect

import skin_models
from skin_models.experiments.results import shipped_results
from tests.archive import mock_archive
from tests.conftest import ROOT
from tests.page.conftest import open_tab, press, saved, serving
from tests.page.test_analyse_tab import upload


@pytest.fixture(scope="module")
def classroom(clinic, tmp_path_factory):
    home = tmp_path_factory.mktemp("classroom")
    with serving(home, "--cases", clinic, SKIN_MODELS_PASSWORD="chalk") as running:
        yield running


def sign_in(page):
    page.get_by_text("Teacher's sign-in").click()
    page.get_by_label("Password").fill("chalk")
    press(page, "Sign in")
    expect(page.get_by_text("Teacher: sign out")).to_be_visible()


def test_the_quiz_score_survives_a_reload(visit, classroom):
    page = visit(classroom)
    open_tab(page, "Learn")
    press(page, "Melanoma")
    expect(page.locator(".quiz .heat, .quiz .empty")).to_be_visible()
    press(page, "Vascular lesion")
    expect(page.get_by_text("This is the reference diagnosis")).to_be_visible()
    page.reload()
    open_tab(page, "Learn")
    expect(page.get_by_role("row", name="You, alone")).to_contain_text("of 1")
    press(page, "Start again")
    expect(page.locator(".score")).to_have_count(0)


def test_a_class_round_on_a_saved_set(visit, classroom):
    teacher, phone = visit(classroom), visit(classroom, "/lab/vote", width=360)
    sign_in(teacher)
    open_tab(teacher, "Learn", "Cases")
    teacher.get_by_label("Name of a new set").fill("Week 1")
    teacher.keyboard.press("Enter")
    teacher.get_by_label("Reference diagnosis").select_option("VASC")
    expect(teacher.locator("#cases-found [role=status]")).to_contain_text("8 cases")
    press(teacher, "Add to the set")
    teacher.get_by_label("Note for case 1").fill("See the lacunae")
    open_tab(teacher, "Class round")
    press(teacher, "Start a round")
    expect(teacher.locator(".qr svg")).to_be_visible()
    teacher.keyboard.press("PageDown")
    press(phone, "Melanoma")
    expect(teacher.get_by_text("1 vote so far")).to_be_visible()
    press(teacher, "Next")
    expect(teacher.locator(".stage .frame")).to_have_count(6)
    expect(phone.get_by_text("Voting has closed")).to_be_visible()
    assert "Vascular" not in phone.content()
    press(teacher, "Next")
    expect(teacher.locator(".stage")).to_contain_text("See the lacunae")
    expect(phone.get_by_text("Reference diagnosis: Vascular lesion")).to_be_visible()
    (row,) = csv.DictReader(saved(teacher, "Votes as CSV").read_text("utf-8-sig").splitlines())
    assert (row["reference"], row["vote"]) == ("VASC", "MEL")


def test_what_if_starts_from_the_analysed_image_and_follows_its_controls(
    visit, classroom, image_file
):
    page = visit(classroom)
    upload(page, image_file)
    open_tab(page, "Learn", "What if")
    bar = page.locator("[data-edited=MEL]")
    before = bar.get_attribute("data-probability")
    assert float(before) == pytest.approx(
        skin_models.analyse(image_file).probabilities["MEL"], abs=1e-4
    )
    for change in (page.locator(".canvas").click, lambda: page.get_by_label("Hair").fill("30")):
        last = bar.get_attribute("data-probability")
        change()
        expect(bar).not_to_have_attribute("data-probability", last)
    expect(page.locator("#edited")).to_contain_text("This picture is edited")
    press(page, "Undo everything")
    expect(bar).to_have_attribute("data-probability", before)


def test_every_tab_fits_a_phone_and_makes_no_outside_request(visit, classroom):
    page = visit(classroom, width=380)
    sign_in(page)
    press(page, "Example: Melanoma")
    expect(page.locator("#photo")).to_contain_text("Melanoma (established by histology)")
    expect(page.locator("#measurements .view")).to_be_visible()
    expect(page.locator("[aria-busy]")).to_have_count(0)
    page.locator("#card h2").scroll_into_view_if_needed()
    signs = {
        "Analyse": "The most similar cases",
        "Compare": "Combined models' top answer",
        "Train": "Choose the images",
        "Evidence": "Melanomas missed per 100",
        "Learn": "What is your diagnosis?",
        "What if": "What the model is given",
        "Cases": "24 cases",
        "Guide": "Take care.",
    }
    for tab, sign in signs.items():
        open_tab(page, tab)
        expect(page.get_by_text(sign).locator("visible=true").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380, tab


def test_every_table_and_chart_of_the_evidence_opens(visit, classroom):
    page = visit(classroom)
    open_tab(page, "Evidence")
    expect(page.locator(".lessons")).to_be_in_viewport(ratio=1)
    for summary in page.locator("#evidence-panel summary").all():
        summary.click()
    expect(page.locator("#evidence-panel .plot")).to_have_count(3 * 7)
    expect(page.locator("#evidence-panel code")).to_have_count(len(shipped_results()))


def test_a_copy_starts_as_a_space_and_gets_its_cases_with_one_click(visit, tmp_path):
    folder = tmp_path / "space"
    for name in ("skin_models", "assets", "weights"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "app.py", folder)
    (folder / "spaces.py").write_text("GPU = lambda function: open('declared', 'w').close()")
    variables = {"SPACE_ID": "a/b", "SPACE_HOST": "a-b.hf.space", "SPACES_ZERO_GPU": "true"}
    with mock_archive() as archive:
        variables |= {"SKIN_MODELS_PASSWORD": "chalk", "SKIN_MODELS_ISIC_ARCHIVE": archive.address}
        with serving(tmp_path, command=["app.py"], folder=folder, **variables) as space:
            page = visit(space)
            expect(page.locator("#destination")).to_contain_text("goes to a-b.hf.space")
            sign_in(page)
            press(page, "Get example cases")
            press(page, "Example: Dermatofibroma")
            expect(page.locator("#photo")).to_contain_text("A clinic, CC-BY-NC")
    assert (folder / "declared").exists()
