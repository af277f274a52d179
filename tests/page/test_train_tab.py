import shutil

import pytest
from playwright.sync_api import expect

import skin_models
from skin_models.training.state import RunState
from tests.drawing import BLUE, RED, class_folders, lesion, save
from tests.page.conftest import open_tab, press, saved
from tests.page.test_analyse_tab import shown_probabilities, upload

PATIENCE = {"timeout": 180_000}  # A worker yields to everything else that is running.


def test_a_whole_run_from_a_zip_to_the_analyse_tab(page, server, tmp_path):
    folder = class_folders(tmp_path / "set", {"<b>rot": RED, "bläu": BLUE}, count=20)
    (folder / "bläu" / "spoilt.png").write_text("notes")
    open_tab(page, "Train")
    press(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("Choose the images first")
    page.get_by_label("Upload a zip").set_input_files(shutil.make_archive(folder, "zip", folder))
    preview = page.locator("#train-dataset")
    expect(preview.get_by_role("row", name="<b>rot")).to_contain_text("20")
    expect(preview).to_contain_text("no lesion or patient ids")
    expect(preview.locator(".problems")).to_contain_text("spoilt.png")

    page.locator("#train-form [name=model]").select_option("dual-auto-elm")
    page.get_by_label("ELM width").select_option("64")
    page.get_by_label("Epochs").fill("40")
    page.get_by_label("Name of the run").fill("<i>first")
    expect(page.locator("#train-estimate")).to_contain_text("It will take about")
    press(page, "Start")
    live = page.locator("#train-live")
    expect(live.get_by_role("heading", name="<i>first")).to_be_in_viewport()
    expect(live.locator(".plot")).to_have_count(2, **PATIENCE)
    press(page, "Stop")
    expect(live.get_by_role("button", name="Resume")).to_be_visible()
    expect(live).to_contain_text("Image rebuilt")
    (run,) = (server.home / "runs").iterdir()
    assert RunState.load(run).position.stage_seconds[0] > 0

    press(page, "Resume")
    page.reload()
    open_tab(page, "Train")
    expect(live).to_contain_text("Resuming after", **PATIENCE)
    result = page.locator("[data-view=result]")
    expect(result.locator(".confusion")).to_contain_text("<b>rot", **PATIENCE)
    expect(result).to_contain_text("ROC curves")

    page.get_by_label("Import a run").set_input_files(saved(page, "Download"))
    expect(page.locator(".runs tbody tr")).to_have_count(2)
    for box in page.locator(".runs [type=checkbox]").all():
        box.check()
    expect(
        page.locator("[data-view=compared-runs]").get_by_role("row", name="ELM width")
    ).to_contain_text("64")
    press(page, "Use in Analyse")
    expect(page.get_by_label("Run: <i>first").last).to_be_checked()
    upload(page, red := save(tmp_path / "red.png", lesion(48, 64, colour=RED, seed=999)))
    expect(page.locator(".verdict")).to_contain_text("<b>rot")
    expected = skin_models.analyse(red, run).probabilities
    assert shown_probabilities(page) == pytest.approx(expected, abs=1e-4)

    open_tab(page, "Train")
    for left in (1, 0):
        press(page, "Delete")
        expect(page.locator(".runs tbody tr")).to_have_count(left)
        expect(page.locator(".runs :checked")).to_have_count(left)
    open_tab(page, "Analyse")
    expect(page.locator(".answer [role=status]")).to_contain_text("Wave-EfficientNet")
