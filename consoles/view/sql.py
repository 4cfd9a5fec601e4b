"""Plain SQL, for the few places where the ORM would cost several times the database's work."""

from collections.abc import Iterable, Sequence

from django.db import connection
from django.db.models import Model


def upsert(
    model: type[Model],
    keys: Sequence[str],
    others: Sequence[str],
    rows: Iterable[Sequence[object]],
    update: str,
) -> None:
    """Rows are in the order of `keys` and then `others`.

    `update` is the SQL that follows `SET`. In it, the row that was there is `kept`.
    """
    columns = [*keys, *others]
    with connection.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {model._meta.db_table} AS kept ({', '.join(columns)})"
            f" VALUES ({', '.join(['%s'] * len(columns))})"
            f" ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {update}",
            rows,
        )
