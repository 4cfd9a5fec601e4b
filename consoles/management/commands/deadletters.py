from typing import Any

from django.utils.timezone import localtime

from consoles import wording
from consoles.management.base import ReportingCommand, table
from consoles.models import RunRow


class Command(ReportingCommand):
    help = "List the dead letters, newest first, with what a requeue would do to each."

    def handle(self, **options: Any) -> None:
        letters = []
        rows: list[tuple[object, ...]] = [("EVENT", "CHAT", "SENT", "CAUSE", "VERDICT")]
        for row in RunRow.objects.dead_letters().iterator():
            sent_at, verdict = localtime(row.sent_at), row.verdict
            letters.append(
                {
                    "event_id": row.event_id,
                    "run": row.number,
                    "chat": row.chat,
                    "sent_at": sent_at.isoformat(),
                    "cause": row.reason,
                    "detail": row.detail,
                    "verdict": verdict,
                }
            )
            sent = f"{sent_at:%Y-%m-%d %H:%M}"
            rows.append(
                (row.event_id, row.chat, sent, row.explanation.what, wording.VERDICTS[verdict])
            )
        self.report(letters, table(rows) if letters else "No dead letters.")
