import ast
import os
import shutil
import subprocess
import sys

from skin_models.models.registry import MODELS
from tests.conftest import ROOT

LAYERS = ["imaging", "data", "models", "analysis", "training", "experiments", "runs"]
LAYERS += ["classroom", "render", "ui"]


def test_imports_run_one_way_and_only_the_page_uses_gradio():
    for depth, layer in enumerate(LAYERS):
        forbidden = (*(f"skin_models.{above}" for above in LAYERS[depth + 1 :]), "skin_models.cli")
        forbidden += () if layer == "ui" else ("gradio",)
        for path in (ROOT / "skin_models" / layer).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    module = getattr(node, "module", node.names[0].name)
                    assert not module.startswith(forbidden), f"{path} imports {module}"


def test_an_installed_wheel_works_offline_outside_the_checkout(tmp_path, image_file):
    def clutter(folder, names):
        at_the_top = ("build", "runs") if folder == str(ROOT) else ()
        return shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", *at_the_top)(folder, names)

    source, site = shutil.copytree(ROOT, tmp_path / "source", ignore=clutter), tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, source], check=True)
    script = f"""
import skin_models
from skin_models.data.ham10000 import _splits
from skin_models.models.weights import SHIPPED_FOLDER
from skin_models.render.markup import markup
from skin_models.classroom.guide import guide
from skin_models.experiments.results import shipped_results
from skin_models.ui.access import Access
from skin_models.ui.page import build_page
from skin_models.ui.routes import build_routes
from skin_models.ui.site import Site
build_page(site := Site(Access("127.0.0.1"))), build_routes(site), guide()
markup("evidence/tab", results=shipped_results(), pairs=[])
for model in {list(MODELS)}:
    markup("answer", analysis=skin_models.analyse({str(image_file)!r}, model, force=True))
skin_models.load("consensus")
print(len(_splits()), SHIPPED_FOLDER)
"""
    environment = os.environ | {"PYTHONPATH": str(site), "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.decode().strip() == f"10015 {site.resolve() / 'skin_models' / 'weights'}"
