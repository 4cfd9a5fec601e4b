"""A run as its holder sees it."""

import time
from dataclasses import dataclass

from thaipo import store
from thaipo.pipeline.log import Run
from thaipo.pipeline.markers import Marker, Outcome, Progress


@dataclass(eq=False)
class Record:
    """A working copy of a run's record in Redis. Only the holder of its lease may save it."""

    run: Run
    lease: str
    ticket: int
    progress: Progress
    reply_in_doubt: bool
    out_of_place: bool
    sealed_draft: str
    marker: Marker | None

    def ending(self, outcome: Outcome, reason: str, detail: str = "") -> Marker:
        return Marker(
            outcome,
            reason,
            entry=self.run.name,
            ticket=self.ticket,
            ended_at=time.time(),
            progress=self.progress,
            detail=detail,
            out_of_place=self.out_of_place,
            reply_in_doubt=self.reply_in_doubt and bool(self.sealed_draft),
        )

    def keep(self, draft: store.Private) -> None:
        self.sealed_draft = store.encode(draft).decode()
