import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

import skin_models
from skin_models.analysis.specimen import Specimen
from skin_models.models import weights
from skin_models.ui.access import Access
from skin_models.ui.asked import Asked
from skin_models.ui.first_screen import Shown, Upload, refresh
from skin_models.ui.shelf import Shelf
from skin_models.ui.uploads import private_upload_folder
from skin_models.ui.visit import Visit
from tests.drawing import lesion


@pytest.fixture(scope="module")
def client(server):
    client = Client(server.address, analytics_enabled=False, verbose=False)
    yield client
    client.close()


def test_analyse_is_the_one_endpoint_and_agrees_with_python(client, image_file, any_model):
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/analyse"]
    reply = client.predict(handle_file(image_file), any_model, api_name="/analyse")
    analysis = skin_models.analyse(image_file, any_model)
    assert reply["probabilities"] == pytest.approx(analysis.probabilities, abs=1e-4)
    assert list(reply["views"]) == [view.key for view in analysis.views(levels=(2,))]


def test_a_class_can_upload_the_same_file_at_once(client, image_file):
    def ask(_):
        return client.predict(handle_file(image_file), "lstm-cnn", api_name="/analyse")["top"]

    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(ask, range(8))) == [skin_models.analyse(image_file, "lstm-cnn").top] * 8
        )


def test_the_endpoint_takes_no_folder_for_a_model(client, image_file):
    folder = str(weights.SHIPPED_FOLDER / "lstm-cnn")
    with pytest.raises(AppError, match="There is no model"):
        client.predict(handle_file(image_file), folder, api_name="/analyse")


def test_addresses_and_server_paths_are_refused(server, image_file):
    for path in (f"{server.address}/favicon.ico", str(image_file)):
        file = {"path": path, "meta": {"_type": "gradio.FileData"}}
        reply = httpx.post(f"{server.address}/gradio_api/call/analyse", json={"data": [file, ""]})
        assert reply.status_code == 400
        assert "refused" in reply.text
    upload = Upload(name="x", size=1, location=str(image_file))
    assert refresh(upload, Asked(), Shown(), Shelf())[0].visit is None
    assert image_file.exists()


def test_an_upload_cannot_be_fetched_back(server, image_file):
    files = {"files": image_file.read_bytes()}
    (path,) = httpx.post(f"{server.address}/gradio_api/upload", files=files).json()
    assert os.path.exists(path)
    assert httpx.get(f"{server.address}/gradio_api/file={path}").status_code == 403


def test_gradios_unsafe_defaults_are_off(server):
    config = httpx.get(f"{server.address}/config").json()
    assert config["analytics_enabled"] is False
    assert config["run_history"] is False
    assert config["max_file_size"] == 100 * 2**20
    assert httpx.get(f"{server.address}/monitoring").status_code == 403
    skipping = httpx.post(f"{server.address}/gradio_api/run/analyse", json={"data": [None, ""]})
    assert skipping.status_code == 404


def test_a_start_sweeps_a_crashs_uploads_but_not_a_running_servers(home, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")
    (home / "cache" / "uploads" / "crashed" / "visitor").mkdir(parents=True)
    with private_upload_folder() as running, private_upload_folder() as started:
        assert set(filter(os.path.isdir, running.parent.iterdir())) == {running, started}
    assert not running.exists()


def test_the_page_says_where_the_image_goes(monkeypatch):
    assert "stays on this computer" in Access("127.0.0.1").destination
    assert "goes to the computer" in Access("0.0.0.0").destination
    monkeypatch.setenv("SKIN_MODELS_PASSWORD", "for a tunnel")
    assert "goes to the computer" in Access("127.0.0.1").destination
    monkeypatch.setenv("SPACE_HOST", "example.hf.space")
    assert "goes to example.hf.space" in Access("0.0.0.0").destination


def test_missing_weights_put_a_sentence_in_place_of_the_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "SHIPPED_FOLDER", tmp_path)
    shown = Shown(visit=Visit(Specimen(lesion()), ""))
    _, parts = refresh(Upload(), Asked(model="lstm-cnn"), shown, Shelf())
    assert "card.json is missing" in parts["answer"]
    assert "%" not in parts["answer"]
    assert shown.visit.token in parts["asked"]  # The page fetches the wavelets by it.
