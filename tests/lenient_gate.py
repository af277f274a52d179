"""The shipped gate rightly refuses drawn lesions, so most tests have it refuse only blanks and
noise. Run as a module, this is the command line in that state."""

from skin_models import cli
from skin_models.models.helpers import DERMOSCOPY, Gate

strict_looks = Gate.looks


def lenient_looks(gate, image):
    found = strict_looks(gate, image)
    return found if found in ("blank", "noise") else DERMOSCOPY


if __name__ == "__main__":
    Gate.looks = lenient_looks
    cli.main()
