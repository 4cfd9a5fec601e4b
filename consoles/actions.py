"""Requeueing, for the page and the command line alike: found in the view, checked in the store."""

from dataclasses import dataclass

from consoles import view
from consoles.models import RunRow
from thaipo import store
from thaipo.pipeline.log import Action
from thaipo.pipeline.requeue import Letter, Verdict


@dataclass
class Result:
    event_id: str
    verdict: Verdict
    queued: bool = False


def find(event_id: str) -> Letter | None:
    row = RunRow.objects.filter(event_id=store.safe_id(event_id)).order_by("number").last()
    return Letter.find(row.run) if row else None


def act(letter: Letter, action: Action, operator: str) -> bool:
    """Whether this call started the letter's next run."""
    if run := letter.act(action, operator):
        view.add([run])  # so that the letter leaves the list at once
    return bool(run)


def requeue(
    event_ids: list[str], operator: str, *, deliver_late: bool, dry_run: bool
) -> list[Result]:
    action = Action.DELIVER_LATE if deliver_late else Action.REQUEUE
    results = {event_id: Result(event_id, Verdict.UNKNOWN) for event_id in event_ids}
    letters = {event_id: letter for event_id in results if (letter := find(event_id))}

    # Oldest first, so that a chat's letters get their tickets in the order they were said.
    for event_id, letter in sorted(letters.items(), key=lambda item: item[1].place):
        result = results[event_id]
        result.verdict = letter.verdict(deliver_late=deliver_late)
        if result.verdict is Verdict.WILL_POST and not dry_run:
            result.queued = act(letter, action, operator)
            if not result.queued:  # another operator was first
                result.verdict = Verdict.NOT_PARKED
    return list(results.values())
