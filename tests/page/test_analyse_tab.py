import csv

import pytest
from PIL import Image
from playwright.sync_api import expect

import skin_models
from skin_models.data.splits import Case
from skin_models.models.registry import ON_OFFER
from skin_models.models.weights import shared_trained
from skin_models.training.evaluation import evaluate
from skin_models.training.progress import Watcher
from tests.drawing import RED, lesion, save
from tests.page.conftest import open_tab, press, saved


def upload(page, path):
    page.set_input_files("#upload input", path)
    expect(page.locator("html.analysing")).to_have_count(0)
    expect(page.locator(".answer, .problem")).to_be_visible()


def choose(page, model):
    title = ON_OFFER[model].about.title
    page.get_by_label(title, exact=True).check()
    expect(page.locator(".answer [role=status]")).to_contain_text(title)


def drag(page, start, end):
    """Between two points on the photograph's diagonal, given as shares of it."""
    page.locator(".photo").scroll_into_view_if_needed()
    box = page.locator(".photo").bounding_box()
    for share, button in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] * share)
        button()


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
    page.wait_for_function(
        "[...document.querySelectorAll('.frame img')].every(i => i.naturalWidth)"
    )
    page.evaluate("scrollTo(0, 0)")
    for part in (".answer fieldset", ".answer figure:visible", ".cautions"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)


def test_every_entrance_gives_the_same_probabilities(page, tmp_path, command, any_model):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path / "turned.jpg", lesion(1100, 1700), exif=exif)
    upload(page, path)
    choose(page, any_model)
    # A loaded module works in float32, where these models' engines round.
    rounds = any_model in ("reference", "dvfnet", "consensus")
    model = shared_trained(any_model).model if rounds else skin_models.load(any_model)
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
    page.set_input_files("#upload input", image_file)
    page.get_by_label("DualAutoELM").check()
    page.set_input_files("#upload input", last)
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


def test_a_crop_gives_the_answer_of_that_part_and_can_be_undone(page, tmp_path):
    pixels = lesion(600, 800, centre=(0.3, 0.3))
    upload(page, save(tmp_path / "wide.png", pixels))
    whole, photo = shown_probabilities(page), page.locator(".photo")
    press(page, "Crop by dragging")
    page.keyboard.press("Escape")
    expect(page.locator("[data-crop=by-hand]")).to_have_attribute("aria-pressed", "false")
    press(page, "Crop by dragging")
    drag(page, 0.6, -0.05)
    expect(page.get_by_role("button", name="Undo")).to_be_visible()
    width, height = photo.evaluate("image => [image.naturalWidth, image.naturalHeight]")
    assert (width, height) == pytest.approx((480, 360), abs=4)
    expected = skin_models.analyse(pixels[:height, :width]).probabilities
    assert shown_probabilities(page) == pytest.approx(expected, abs=1e-4)
    press(page, "Crop by dragging")
    drag(page, 0.5, 0.56)
    expect(page.locator("#photo").get_by_role("alert")).to_contain_text("The crop is too small")
    assert shown_probabilities(page) == pytest.approx(expected, abs=1e-4)
    press(page, "Undo")
    expect(photo).to_have_js_property("naturalWidth", 800)
    assert shown_probabilities(page) == pytest.approx(whole, abs=1e-4)
    press(page, "Crop to the lesion")
    expect(photo).not_to_have_js_property("naturalWidth", 800)
    press(page, "Crop to the lesion")
    expect(page.locator("#photo").get_by_role("alert")).to_contain_text("Nothing to crop")
    press(page, "Undo")
    expect(photo).to_have_js_property("naturalWidth", 800)
    held = []
    page.route("**/upload*", lambda route: held.append(route))
    page.set_input_files("#upload input", save(tmp_path / "next.png", lesion(300, 400)))
    with page.expect_response("**/lesion-box*") as outline:
        press(page, "Crop to the lesion")
    outline.value.finished()
    press(page, "Crop by dragging")
    for route in held:
        route.continue_()
    expect(photo).to_have_js_property("naturalWidth", 400)
    expect(photo).not_to_have_css("cursor", "crosshair")


def test_a_report_prints_on_one_page_and_a_view_saves_with_its_credit(page, browser, image_file):
    upload(page, {"name": "<i>x</i>.jpg", "mimeType": "", "buffer": image_file.read_bytes()})
    plain = Image.open(saved(page, "Save as PNG", "#spectrum"))
    press(page, "Crop by dragging")
    drag(page, 0.3, 0.7)
    expect(page.locator("#answer .notice").first).to_be_visible()
    page.get_by_label("HAM10000's mix").check()
    page.wait_for_function("lab.asked.mix === 'ham10000'")
    report = browser.new_page()
    report.set_content(saved(page, "Save a one-page report").read_text(encoding="utf-8"))
    expect(report.locator("h1")).to_contain_text("<i>x</i>.jpg, cropped")
    for words in ("Longest diameter", "from the area", "nevus 66.9%", "The differential still"):
        expect(report.locator("body")).to_contain_text(words)
    expect(report.locator(".verdict")).to_have_text(page.locator(".verdict").inner_text())
    assert report.evaluate("[...document.images].every(image => image.src.startsWith('data:'))")
    assert b"/Count 1\n" in report.pdf(format="Letter")
    report.close()
    press(page, "Synthetic picture: red clods")
    expect(page.get_by_text("This picture is synthetic")).to_be_visible()
    assert Image.open(saved(page, "Save as PNG", "#spectrum")).height > plain.height


def test_nothing_is_saved_of_the_last_model_while_the_next_one_answers(page, image_file):
    open_tab(page, "Evidence")
    upload(page, image_file)
    held, reports = [], []
    page.route("**/queue/join*", lambda route: held.append(route), times=1)
    page.on("request", lambda sent: "/report" in sent.url and reports.append(sent.url))
    with page.expect_request("**/queue/join*"):
        page.get_by_label("LSTM-CNN", exact=True).check()
    expect(page.locator(".answer")).to_have_css("opacity", "0.3")
    press(page, "Save a one-page report")
    held[0].continue_()
    expect(page.locator(".answer [role=status]")).to_contain_text("LSTM-CNN")
    expect(page.locator(".answer")).to_have_css("opacity", "1")
    assert "LSTM-CNN" in saved(page, "Save a one-page report").read_text("utf-8")
    assert len(reports) == 1


def test_many_images_give_a_sortable_table_and_a_csv_of_text(page, tmp_path, image_file):
    red = save(tmp_path / "red.png", lesion(colour=RED))
    given = {"=1+1.jpg": image_file.read_bytes(), "<b>.png": red.read_bytes(), "bad.jpg": b"notes"}
    files = [{"name": name, "mimeType": "", "buffer": content} for name, content in given.items()]
    open_tab(page, "Compare")
    page.set_input_files("#upload input", files)
    expect(page.locator(".batch [role=status]")).to_have_text("3 of 3")
    expect(page.locator(".batch tbody th")).to_have_text(list(given))
    for width in (390, 1366):
        page.set_viewport_size({"width": width, "height": 844})
        for words in ("bad.jpg is not an image", "threshold"):
            expect(page.locator(".batch").get_by_text(words).first).to_be_in_viewport(ratio=0.99)
    page.get_by_label("HAM10000's mix").check()
    expect(page.locator(".batch .cautions")).to_contain_text("HAM10000")
    expect(page.locator(".batch [role=status]")).to_have_text("3 of 3")
    for _ in range(2):
        press(page, "Vascular lesion")
    expect(page.locator(".batch tbody th")).to_have_text(["<b>.png", "=1+1.jpg", "bad.jpg"])
    rows = list(csv.DictReader(saved(page, "Save as CSV").read_text("utf-8-sig").splitlines()))
    assert [(row["image"], row["status"]) for row in rows[1:]] == [
        ("'=1+1", "ok"),
        ("bad", "unreadable"),
    ]
    expected = skin_models.analyse(red, case_mix="ham10000").probabilities["VASC"]
    assert "The case mix: Melanoma 11.1%" in rows[0]["message"]
    assert float(rows[0]["VASC"]) == pytest.approx(expected, abs=1e-4)
    page.set_input_files("#upload input", files[1:])
    expect(page.locator(".batch [role=status]")).to_have_text("2 of 2")
    expect(page.locator(".batch h2")).to_be_in_viewport()
