"""Lists as JSON-ready records, and as CSV that Excel opens correctly."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime

from django.db.models import prefetch_related_objects
from django.utils.timezone import localtime

from consoles.batches import batches
from consoles.models import RunRow

Record = Mapping[str, object]

RUN_COLUMNS = ["event_id", "run", "chat", "chat_name", "sent_at", "ended_at"]
RUN_COLUMNS += ["outcome", "cause", "detail", "verdict"]


def with_chats(rows: Iterable[RunRow]) -> Iterator[RunRow]:
    for batch in batches(rows):
        prefetch_related_objects(batch, "chat")
        yield from batch


def run_records(rows: Iterable[RunRow]) -> Iterator[Record]:
    for row in with_chats(rows):
        values = [
            *(row.event_id, row.number, row.chat_id, row.chat.name),
            *(stamp(row.sent_at), stamp(row.ended_at), row.outcome or "unsettled"),
            *(row.reason, row.detail, row.verdict if row.is_dead_letter else "not_parked"),
        ]
        yield dict(zip(RUN_COLUMNS, values, strict=True))


def stamp(at: datetime | None) -> str | None:
    return localtime(at).isoformat(timespec="seconds") if at else None


def as_csv(columns: Sequence[str], records: Iterable[Record]) -> Iterator[str]:
    """The byte-order mark tells Excel that this is UTF-8, without which it garbles Thai."""
    yield "\ufeff" + _line(columns)
    for record in records:
        yield _line([_defused(record[column]) for column in columns])


def _line(cells: Iterable[object]) -> str:
    # All text is quoted, so that an Excel that splits at semicolons finds no formula inside it.
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerow(cells)
    return line.getvalue()


def _defused(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@＝＋－＠"))
    return f"'{cell}" if is_formula else cell
