"""What a run tells whoever is watching it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A worker must lower its priority before anything heavy is imported.
    from skin_models.imaging.reading import Pixels
    from skin_models.models.views import View
    from skin_models.training.state import Check


class Watcher:
    """Ignores everything. The command line and the Train tab override what they show."""

    wants_views = False

    def advanced(self, task: str, done: float) -> None:
        """`done` runs from 0 to 1 within each task."""

    def checked(self, check: "Check") -> None: ...

    def showed(self, view: "View", image: "Pixels | None") -> None:
        """`image` is the val image that the view is of, if any."""

    def told(self, message: str) -> None: ...
