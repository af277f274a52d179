import numpy as np
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect

import skin_models
from skin_models.data.diagnoses import FULL_NAMES, full_name
from skin_models.models.registry import ON_OFFER
from tests.drawing import RED, lesion, save
from tests.page.conftest import press
from tests.page.test_analyse_tab import choose, shown_probabilities, upload


@pytest.fixture
def blank(tmp_path):
    return save(tmp_path / "blank.png", np.full((300, 400, 3), 200, np.uint8))


def test_a_refusal_keeps_the_transforms_and_one_click_overrules_it_for_that_image(page, blank):
    upload(page, blank)
    expect(page.get_by_role("alert")).to_contain_text("a blank frame")
    expect(page.locator("[data-view=spectrum]")).to_be_visible()
    expect(page.locator("[data-class], [data-view=measurements]")).to_have_count(0)
    page.get_by_role("button", name="Classify anyway").click()
    choose(page, "lstm-cnn")
    expect(page.locator(".notice").first).to_contain_text("classified anyway")
    upload(page, blank)
    expect(page.get_by_role("button", name="Classify anyway")).to_be_visible()


def test_the_endpoint_refuses_too(server, blank):
    client = Client(server.address, analytics_enabled=False, verbose=False)
    reply = client.predict(handle_file(blank), "lstm-cnn", api_name="/analyse")
    client.close()
    assert (reply["status"], reply["probabilities"]) == ("not_dermoscopy", None)
    assert list(reply["views"]) == ["wavelets-level-2", "spectrum", "phase"]


def test_the_case_mix_moves_the_bars_and_not_the_alert(page, image_file):
    upload(page, image_file)
    alert = page.locator(".malignancy strong").inner_text()
    listed = page.locator(".bar:has(.tag) .name").all_inner_texts()
    assert listed == list(map(full_name, skin_models.analyse(image_file).differential))
    page.get_by_label("My own mix").check()
    page.locator("#own-mix").get_by_label("Melanoma").fill("0")
    expect(page.get_by_role("alert")).to_contain_text("above 0 for Melanoma")
    page.locator("#own-mix").get_by_label("Melanoma").fill("900")
    expect(page.get_by_text("top answer, under your own case mix")).to_be_visible()
    mix = dict.fromkeys(FULL_NAMES, 10) | {"MEL": 900}
    expected = skin_models.analyse(image_file, case_mix=mix).probabilities
    assert shown_probabilities(page) == pytest.approx(expected, abs=1e-4)
    expect(page.locator(".malignancy strong")).to_have_text(alert)
    for part in (".malignancy", ".differential-note"):
        expect(page.locator(part)).to_contain_text("still assumes equally common diagnoses")


def test_a_scale_gives_millimetres_for_that_image_alone(page, image_file):
    upload(page, image_file)
    page.get_by_label("Scale: the image's width").fill("20")
    diameter = skin_models.analyse(image_file).measurements(20).diameter
    expect(page.locator(".figures")).to_contain_text(f"{diameter:.1f} mm")
    page.get_by_label("Scale: the image's width").fill("-5")
    expect(page.locator("#measurements .figures")).to_be_hidden()
    press(page, "Save a one-page report")
    expect(page.locator("#takeaways .complaint")).to_be_visible()
    page.get_by_label("Scale: the image's width").fill("10")
    expect(page.locator(".complaint")).to_have_count(0)
    upload(page, image_file)
    expect(page.get_by_label("Scale: the image's width")).to_have_value("0")
    expect(page.locator(".figures")).to_contain_text("px²")


def test_the_deletion_curve_comes_on_request_for_the_chosen_class(page, image_file):
    upload(page, image_file)
    second = page.locator(".answer .name").nth(1)
    second.click()
    page.get_by_role("button", name="Test this heatmap").click()
    expect(page.locator("[data-view=deletion] h2")).to_contain_text(second.inner_text())
    expect(page.locator("[data-view=deletion] polyline")).to_have_count(2)
    tested = page.locator("[data-class]").nth(1).get_attribute("data-class")
    page.locator(".answer .name").first.click()
    page.route("**/picture/deletion*", lambda route: route.abort())  # Drawing it again is slow.
    with page.expect_request("**/picture/deletion*") as asked:
        press(page.locator("#deletion-view"), "Save as PNG")
    assert asked.value.url.endswith(f"&label={tested}")
    choose(page, "lstm-cnn")
    expect(page.locator("[data-view=deletion]")).to_have_count(0)


def test_compare_shows_every_models_own_answer_and_follows_the_image(page, image_file, tmp_path):
    upload(page, image_file)
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator(".agreement")).to_contain_text("malignant or premalignant")
    page.set_input_files("#upload input", {"name": "<b>.jpg", "mimeType": "", "buffer": b"notes"})
    expect(page.get_by_role("alert")).to_contain_text("<b>.jpg is not an image")
    other = save(tmp_path / "red.png", lesion(colour=RED))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose an image").click()
    chooser.value.set_files(other)
    for model in ON_OFFER:
        page.wait_for_function(
            "([cell, share]) => Math.abs(document.querySelector(cell)?.dataset.probability - share) < 1e-5",  # noqa: E501
            arg=[
                f"[data-model={model}] [data-vote=VASC]",
                skin_models.analyse(other, model).probabilities["VASC"],
            ],
        )
    expect(page.locator(".vote .frame")).to_have_count(len(ON_OFFER))
    expect(page.locator(".comparison")).to_contain_text("can be wrong together")
    expect(page.locator(".comparison")).to_contain_text("red.png")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.set_viewport_size({"width": 360, "height": 740})
    page.wait_for_function("document.documentElement.scrollWidth <= 360")
