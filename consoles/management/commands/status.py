from argparse import ArgumentParser
from dataclasses import asdict
from typing import Any

from consoles.management.base import ReportingCommand, table
from consoles.summary import summarise


class Command(ReportingCommand):
    help = "Count what has happened to messages, and what the model was asked to do."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--chat", help="count only this chat")

    def handle(self, chat: str | None, **options: Any) -> None:
        now = summarise(chat)
        bill = now.bill
        rows: list[tuple[object, ...]] = [
            ("Dead letters", now.dead_letters),
            ("Stale drops", now.stale_drops),
            ("Posted", f"{now.posted} ({now.possible_duplicates} possibly twice)"),
            ("Skipped", now.skipped),
            ("Discarded", now.discarded),
            ("Unsettled", now.unsettled),
            ("Model calls", f"{bill.calls} ({bill.estimated_calls} with estimated usage)"),
            ("Tokens", f"{bill.input_tokens} in, {bill.output_tokens} out"),
        ]
        self.report(asdict(now), table(rows))
