"""Getting one translation into its chat exactly once: by free reply if possible, else by push."""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial
from uuid import UUID, uuid5

from thaipo import store
from thaipo.failures import Cause, Permanent
from thaipo.line import bubbles, client
from thaipo.line.client import Post
from thaipo.line.webhook import Event
from thaipo.pipeline import markers
from thaipo.pipeline.gate import Gate, GateUnreadable
from thaipo.pipeline.log import Claim, Run
from thaipo.pipeline.markers import Marker, Outcome
from thaipo.pipeline.record import Record
from thaipo.settings import config

# LINE honours a reply token for about a minute from receipt, and 20 minutes from the event.
FRESH_FROM_RECEIPT = 45
FRESH_FROM_SENDING = 20 * 60
# How long another poster, which used the token first, gets to write its marker.
MARKER_PATIENCE = 2

RETRY_KEYS = UUID("7f1b0c52-63d4-4c1e-9a55-0e8f3a6d2b47")


class Draft(store.Private):
    """All that posting needs, so that any worker can do it."""

    to: str
    speaker: str
    quote_token: str
    reply_token: str
    reply_until: float
    text: str = ""
    pushed: Post | None = None


def begin(record: Record, event: Event, source: Run, claim: Claim | None) -> Draft:
    """A draft without its text. If it has no way out, it parks before the model is paid."""
    fresh_until = min(source.logged_at + FRESH_FROM_RECEIPT, source.origin + FRESH_FROM_SENDING)
    reply_until = fresh_until if event.reply_token else 0
    # A redelivery gets this far only if Redis has lost its guard, or never saw the first delivery.
    was_in_doubt = claim.reply_in_doubt if claim else event.is_redelivery
    record.reply_in_doubt |= was_in_doubt
    is_fresh = record.run.logged_at < reply_until
    record.progress.had_reply_token = is_fresh or bool(claim and was_in_doubt)

    if time.time() >= reply_until and client.quota_is_spent():
        raise Permanent(Cause.QUOTA_SPENT)
    return Draft(
        source.chat, event.chat, event.speaker, event.quote_token, event.reply_token, reply_until
    )


def post(record: Record, gate: Gate) -> Marker:
    draft = store.decode(record.sealed_draft, Draft)

    def save() -> None:
        record.keep(draft)
        with suppress(GateUnreadable):
            gate.note(record)

    patience = 0
    if time.time() < draft.reply_until:
        if _reply(record, draft):
            record.reply_in_doubt = False
            return record.ending(Outcome.POSTED, "reply")
        # Saved at once: a repeat that tried this token would take its refusal for success.
        draft.reply_until = 0
        save()
        patience = MARKER_PATIENCE

    if settled := _await_marker(record.run, patience):
        return settled

    def push(post: Post) -> None:
        draft.pushed = post  # a repeat under the same retry key must have the same body
        save()
        with suppress(client.AlreadyAccepted):
            client.push(
                draft.to, post, retry_key=str(uuid5(RETRY_KEYS, f"{record.run.event_id}/0"))
            )

    _send(push, draft.pushed or _compose(record, draft), record, draft)
    return record.ending(Outcome.POSTED, "push")


def _reply(record: Record, draft: Draft) -> bool:
    """Whether the reply is in the chat, from this try or an earlier one."""
    try:
        _send(partial(client.reply, draft.reply_token), _compose(record, draft), record, draft)
    except client.InDoubt:
        record.reply_in_doubt = True
        raise
    except client.InvalidReplyToken:
        return record.reply_in_doubt  # it is too fresh to have expired, so it was used
    except client.BadRequest:
        return False
    return True


def _send(send: Callable[[Post], None], post: Post, record: Record, draft: Draft) -> None:
    """A refused quote must not cost the translation."""
    try:
        send(post)
    except client.BadRequest:
        if not post.quote_token:
            raise
        draft.quote_token = ""
        send(_compose(record, draft))


def _compose(record: Record, draft: Draft) -> Post:
    """A post that is out of place points to its original, by a quote or else by a caption."""
    run = record.run
    # After `chat_idle` the gate may have forgotten what has been posted since.
    out_of_place = (
        record.out_of_place or run.number > 1 or time.time() - run.origin > config.chat_idle
    )
    quote_token = draft.quote_token if out_of_place else ""

    text = draft.text
    if record.progress.overridden_at or (out_of_place and not quote_token):
        sent = f"{datetime.fromtimestamp(run.origin, config.time_zone):%-d %b %H:%M}"
        name = client.display_name(draft.to, draft.speaker)
        text = f"[{name} · {sent}]\n{text}" if name else f"[{sent}]\n{text}"

    parts = bubbles.split(text)
    if len(parts) > bubbles.BUBBLES_PER_REQUEST:
        raise Permanent(Cause.ANSWER_TOO_LONG)
    return Post(parts, quote_token)


def _await_marker(run: Run, patience: float) -> Marker | None:
    deadline = time.monotonic() + patience
    while not (marker := markers.read(run)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return marker
