"""The shipped gate rightly refuses drawn lesions, so most tests have it refuse only blanks and
noise. Run as a module, this starts the app in that state."""

import runpy

from skin_models.models.helpers import DERMOSCOPY, Gate

strict_looks = Gate.looks


def lenient_looks(gate, image):
    found = strict_looks(gate, image)
    return found if found in ("blank", "noise") else DERMOSCOPY


if __name__ == "__main__":
    Gate.looks = lenient_looks
    runpy.run_path("app.py", run_name="__main__")
