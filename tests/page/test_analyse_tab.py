import csv

import pytest
from PIL import Image
from playwright.sync_api import expect

import skin_models
from skin_models.data.splits import Case
from skin_models.models.registry import ON_OFFER
from skin_models.training.evaluation import evaluate
from skin_models.training.progress import Watcher
from tests.drawing import RED, lesion, save


def upload(page, path):
    page.set_input_files("input[type=file]", path)
    expect(page.locator("html.analysing")).to_have_count(0)
    expect(page.locator(".answer, .problem")).to_be_visible()


def choose(page, model):
    title = ON_OFFER[model].about.title
    page.get_by_label(title, exact=True).check()
    expect(page.locator(".answer [role=status]")).to_contain_text(title)


def shown_probabilities(page):
    return {
        bar.get_attribute("data-class"): float(bar.get_attribute("data-probability"))
        for bar in page.locator("[data-class]").all()
    }


def test_an_upload_shows_every_view(page, image_file, any_model):
    upload(page, image_file)
    choose(page, any_model)
    page.get_by_text("Show the FFT phase").click()
    for view in skin_models.analyse(image_file, any_model).views(levels=(2,)):
        section = page.locator(f'[data-view="{view.key}"]')
        expect(section).to_be_visible()
        expect(section).to_contain_text(view.reading)
        expect(section.locator(".frame")).to_have_count(len(view.panels))
    expect(page.locator("svg.chart").last).to_be_visible()
    expect(page.locator("[data-view=card]")).to_contain_text(ON_OFFER[any_model].about.summary)
    page.wait_for_function("[...document.images].every(image => image.naturalWidth > 0)")
    page.evaluate("scrollTo(0, 0)")
    for part in (".answer fieldset", ".answer figure:visible", ".cautions"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_every_entrance_gives_the_same_probabilities(page, tmp_path, command, any_model):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / "turned.jpg", lesion(1100, 1700), exif=exif)
    upload(page, path)
    choose(page, any_model)
    model = skin_models.load(any_model)
    (row,) = csv.DictReader(command("predict", path, "--model", any_model).out.splitlines())
    evaluated = evaluate(model, [Case(path, "MEL")] * 3, Watcher()).probabilities[0]
    expected = pytest.approx(skin_models.analyse(path, any_model).probabilities, abs=1e-4)
    assert shown_probabilities(page) == expected
    assert {label: float(row[label]) for label in model.classes} == expected
    assert dict(zip(model.classes, evaluated, strict=True)) == expected


def test_the_keyboard_picks_a_heatmap_and_its_opacity(page, image_file):
    upload(page, image_file)
    names = page.locator(".answer .name").all_inner_texts()
    page.locator("[name=diagnosis]:checked").press("ArrowDown")
    expect(page.locator(".answer figure:visible")).to_contain_text(names[1])
    page.get_by_label("Opacity").press("Home")
    expect(page.locator(".answer .heat").first).to_have_css("opacity", "0")
    choose(page, "lstm-cnn")
    top = page.locator(".answer .name").first.inner_text()
    expect(page.locator(".answer figure:visible")).to_contain_text(top)
    expect(page.locator("[name=diagnosis]").first).to_be_checked()
    expect(page.get_by_label("Opacity")).to_have_value("0")


def test_the_wavelet_and_its_level_can_be_changed(page, image_file):
    upload(page, image_file)
    page.locator("#level").get_by_label("4").check()
    page.get_by_text("Other wavelets").click()
    page.get_by_label("Symlet 4").check()
    expect(page.get_by_text("Wavelet sub-bands: Symlet 4, level 4")).to_be_visible()


def test_a_bad_file_clears_the_answer_and_its_name_stays_text(page, tmp_path, image_file):
    upload(page, image_file)
    bad = {"name": "<b>{{x}}${y}.jpg", "mimeType": "image/jpeg", "buffer": b"notes"}
    for _ in range(2):
        upload(page, bad)
        expect(page.get_by_role("alert")).to_contain_text("<b>{{x}}${y}.jpg is not an image")
    expect(page.locator(".frame, .photo, [data-class]")).to_have_count(0)
    upload(page, image_file)
    expect(page.locator(".answer")).to_be_visible()


def test_hasty_changes_end_on_the_last_image_and_model(page, tmp_path, image_file):
    last = save(tmp_path / "last.png", lesion(colour=RED))
    page.set_input_files("input[type=file]", image_file)
    page.get_by_label("DualAutoELM").check()
    page.set_input_files("input[type=file]", last)
    page.get_by_label("LSTM-CNN").check()
    share = skin_models.analyse(last, "lstm-cnn").probabilities["VASC"]
    page.wait_for_function(
        "share => Math.abs(document.querySelector('[data-class=VASC]')?.dataset.probability - share) < 1e-5",  # noqa: E501
        arg=share,
    )
    expect(page.get_by_text("About LSTM-CNN")).to_be_visible()


def test_a_phone_needs_no_sideways_scrolling(page, image_file):
    page.set_viewport_size({"width": 360, "height": 740})
    upload(page, image_file)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_nothing_of_an_upload_is_kept_or_sent_back(page, server, tmp_path):
    exif = Image.Exif()
    exif[0x010E] = "patient"
    before = server.uploads()
    upload(page, save(tmp_path / "private-name.jpg", lesion(), exif=exif))
    expect(page.get_by_text("Your image stays on this computer.")).to_be_visible()
    assert server.uploads() == before
    assert "private-name" not in page.content()
    assert "private-name" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    sent_back = page.evaluate("atob(document.querySelector('.photo').src.split(',')[1])")
    assert "patient" not in sent_back
