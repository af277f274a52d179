"""What one server holds for all its visitors."""

from dataclasses import dataclass, field

from skin_models.classroom.rounds import Round
from skin_models.runs.process import Worker
from skin_models.runs.supervisor import Supervisor
from skin_models.ui.access import Access
from skin_models.ui.desk import Desk
from skin_models.ui.shelf import Shelf
from skin_models.ui.workroom import Workroom


@dataclass
class Site:
    access: Access
    workroom: Workroom = field(default_factory=Workroom)
    shelf: Shelf = field(default_factory=Shelf)
    desk: Desk = field(default_factory=Desk)
    supervisor: Supervisor = field(default_factory=Supervisor)
    students_may_train: bool = False
    round: Round | None = None
    study: Worker | None = None  # the latest small leakage study

    def close(self) -> None:
        self.supervisor.close()
        if self.study:
            self.study.stop()
        self.shelf.close()
        self.desk.close()
