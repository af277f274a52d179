import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.conftest import ROOT

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
    environment = os.environ | {"XDG_CACHE_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    with (
        (home / "errors.txt").open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-m", "tests.lenient_gate"],
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process,
    ):
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline().decode())
            assert address, (home / "errors.txt").read_text()
            yield SimpleNamespace(
                address=address[0],
                uploads=lambda: [
                    path for path in home.glob("skin-models/uploads/*/**/*") if path.is_file()
                ],
            )
        finally:
            process.terminate()
            process.communicate()
    assert "Traceback" not in (home / "errors.txt").read_text()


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
def page(browser, server):
    """A visitor's page. The test fails if it has a script error or makes an outside request."""
    page, faults = browser.new_page(viewport={"width": 1366, "height": 768}), []
    own = (server.address, "data:", "blob:")
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    page.goto(server.address)
    expect(page.locator(".drop-zone")).to_be_visible()
    yield page
    page.close()
    assert faults == []
