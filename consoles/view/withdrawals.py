"""What an unsend, an edit, a leaving or a forgetting means for letters that had ended already."""

from django.db.models import Q

from consoles.models import Chat, RunRow, moment
from thaipo.line.webhook import Kind
from thaipo.pipeline.log import Run
from thaipo.pipeline.markers import Marker, Notice, Outcome


def follow(run: Run, marker: Marker) -> None:
    is_forgetting = run.kind is Kind.COMMAND and (
        marker.progress.notice is Notice.FORGOTTEN or marker.reason == "erased"
    )
    if not is_forgetting and run.kind not in (Kind.UNSEND, Kind.EDIT, Kind.LEAVE):
        return
    if is_forgetting:
        Chat.objects.filter(id=run.chat).update(
            name="", looked_up_at=None, forgotten_at=moment(marker.ended_at)
        )

    this_message = Q(name__contains=f".{run.chat}.{run.message_id}.")
    earlier = Q(sent_at__lte=moment(run.origin)) & ~Q(event_id=run.event_id)
    if run.kind is Kind.UNSEND:
        withdrawn = this_message
    elif run.kind is Kind.EDIT:
        withdrawn = this_message & earlier
    else:
        withdrawn = earlier
    letters = RunRow.objects.filter(chat=run.chat, outcome__in=[Outcome.PARKED, Outcome.STALE])
    letters.filter(withdrawn).update(is_withdrawn=True)
