"""A run's whole life."""

import time

from thaipo.chats import commands
from thaipo.failures import Cause, Failure, Permanent
from thaipo.line.webhook import Event
from thaipo.pipeline import markers, posting, requeue, staleness
from thaipo.pipeline.gate import Gate, GateUnreadable
from thaipo.pipeline.log import Action, Run, read_delivery
from thaipo.pipeline.markers import Marker, Outcome
from thaipo.pipeline.record import Record
from thaipo.settings import config
from thaipo.store import Unreadable
from thaipo.translation import model, prompt


def advance(record: Record, gate: Gate) -> Marker | None:
    """Takes a run as far as it can go. Returns its ending, or None if it waits at the gate."""
    if record.sealed_draft:  # back from the gate: its turn has come
        return post(record, gate)
    if settled := record.marker or markers.read(record.run):
        return settled

    try:
        claim = requeue.claim_of(record.run)
        if claim and claim.action is Action.DISCARD:
            return record.ending(Outcome.DISCARDED, "operator")
        source = Run.named(claim.source) if claim else record.run
        event = read_delivery(source)
    except Unreadable as error:
        raise Permanent(Cause.ENTRY_UNREADABLE, str(error)) from None
    if reason := reason_to_skip(event):
        return record.ending(Outcome.SKIPPED, reason)

    answer = commands.answer(event.text)
    record.progress.is_command = answer is not None
    if claim and claim.action is Action.DELIVER_LATE:
        record.progress.overridden_at = claim.at
    if stale := stale_ending(record):
        return stale

    draft = posting.begin(record, event, source, claim)
    draft.text = answer or translate(event.text, record, gate)
    record.progress.translated_at = time.time()
    record.keep(draft)
    try:
        gate.offer(record)
    except GateUnreadable:  # fail open
        return post(record, gate)
    return None


def post(record: Record, gate: Gate) -> Marker:
    return stale_ending(record) or posting.post(record, gate)


def reason_to_skip(event: Event) -> str | None:
    if not event.is_active:
        return "standby"
    if not event.text:
        return "not_text"
    if not event.chat:
        return "no_chat"
    if not prompt.has_words(event.text, event.line_emoji):
        return "no_words"
    return None


def stale_ending(record: Record) -> Marker | None:
    run, progress = record.run, record.progress

    def was_stale(at: float) -> bool:
        return (
            staleness.time_left(
                run.origin, at, is_command=progress.is_command, overridden_at=progress.overridden_at
            )
            < 0
        )

    if not was_stale(time.time()):
        return None
    return record.ending(Outcome.STALE, "arrived_late" if was_stale(run.logged_at) else "aged_here")


def translate(text: str, record: Record, gate: Gate) -> str:
    calls = record.progress.calls
    if len(calls) >= config.attempts:
        raise Permanent(Cause.INTERRUPTED)
    calls.append(call := model.estimate(text, time.time()))
    gate.note(record)  # on the bill before it starts, in case this worker never sees it end
    try:
        return model.translate(text, call)
    except Failure as failure:
        call.failure = failure.cause
        raise
    finally:
        call.ended_at = time.time()
