import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from skin_models.files import cache_folder
from tests.conftest import ROOT, share_engines

expect.set_options(timeout=30_000)


@contextmanager
def serving(home, *arguments, command=None, folder=ROOT, **variables):
    environment = os.environ | {"SKIN_MODELS_HOME": str(home), "HF_HUB_OFFLINE": "1"} | variables
    share_engines(home, cache_folder("engines"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with (
        (home / "errors.txt").open("w") as errors,
        subprocess.Popen(
            [sys.executable, *(command or ["-m", "tests.lenient_gate", "serve"]), *arguments],
            cwd=folder,
            env=environment | {"GRADIO_SERVER_PORT": str(port)},
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        try:
            assert b"is at" in process.stdout.readline(), (home / "errors.txt").read_text()
            yield SimpleNamespace(
                address=f"http://127.0.0.1:{port}",
                home=home,
                uploads=lambda: [p for p in home.glob("cache/uploads/*/**/*") if p.is_file()],
            )
        finally:
            process.terminate()
            process.communicate()
    assert "Traceback" not in (home / "errors.txt").read_text()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            if "CI" in os.environ:
                raise
            pytest.skip("Chromium is missing: put it on PATH, or run `playwright install chromium`")
        yield browser
        browser.close()


@pytest.fixture
def visit(browser):
    """Opens a new visitor's page. The test fails on a script error or an outside request."""
    pages, faults = [], []

    def open_page(server, path="", width=1366):
        page = browser.new_page(viewport={"width": width, "height": 768})
        own = (server.address, "data:", "blob:")
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(server.address + path)
        expect(page.locator(".ballot" if path else ".strip")).to_be_visible()
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def page(visit, server):
    return visit(server)


def open_tab(page, *names):
    for name in names:
        page.get_by_role("tab", name=name, exact=True).click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def saved(page, name, within="body"):
    with page.expect_download() as download:
        press(page.locator(within), name)
    return download.value.path()
