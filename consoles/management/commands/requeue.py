import sys
from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from consoles import actions, wording
from consoles.management.base import ReportingCommand, table
from thaipo import store
from thaipo.pipeline.requeue import Verdict

LEFT_ALONE = "Only what will post is requeued. --deliver-late posts an old message, but no command."


class Command(ReportingCommand):
    help = "Requeue the dead letters that would still be posted. Exits 1 if any would not."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("event_ids", nargs="+", metavar="ID")
        parser.add_argument("--dry-run", action="store_true", help="only give the verdicts")
        parser.add_argument(
            "--deliver-late",
            action="store_true",
            help="post parked or stale messages however old, saying when they were sent",
        )

    def handle(
        self, event_ids: list[str], dry_run: bool, deliver_late: bool, **options: Any
    ) -> None:
        store.verify()
        results = actions.requeue(
            event_ids, "command line", deliver_late=deliver_late, dry_run=dry_run
        )
        verdicts = {result.verdict for result in results}

        text = table(
            [(r.event_id, "queued" if r.queued else wording.VERDICTS[r.verdict]) for r in results]
        )
        if Verdict.WILL_BE_DROPPED in verdicts:
            text += f"\n{LEFT_ALONE}"
        self.report([asdict(result) for result in results], text)
        if verdicts != {Verdict.WILL_POST}:
            sys.exit(1)
