import json
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError

from consoles.summary import lag_warning
from thaipo import store


class ReportingCommand(BaseCommand):
    """Prints for people or, with --json, for programs."""

    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--json", action="store_true", dest="as_json", help="print JSON")

    def execute(self, *args: Any, **options: Any) -> None:
        self.as_json = options["as_json"]
        try:
            if warning := lag_warning():
                self.stderr.write(warning)
            super().execute(*args, **options)
        except DatabaseError as error:
            problem = str(error).partition("\n")[0]
            raise CommandError(f"The database failed ({problem}). Has `migrate` run?") from None
        except store.StoreError as error:
            raise CommandError(f"The store failed ({error}). It is safe to try again.") from None

    def report(self, data: object, text: str) -> None:
        self.stdout.write(json.dumps(data, indent=2) if self.as_json else text)


def table(rows: list[tuple[object, ...]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)
    return "\n".join(lines)
