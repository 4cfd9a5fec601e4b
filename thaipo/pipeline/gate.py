"""The gate, which lets each chat's translations out in order. Its rules are in `lua/`."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
from msgspec.structs import replace
from redis import Redis, RedisError

from thaipo import store
from thaipo.pipeline.log import Run
from thaipo.pipeline.markers import Marker, Outcome, Passage, Progress
from thaipo.pipeline.record import Record
from thaipo.settings import config

# Outlasts a call to LINE even when the last renewal is nearly due.
LEASE = 10
RENEW_EVERY = 2

_LUA = {path.stem: path.read_text() for path in (Path(__file__).parent / "lua").glob("*.lua")}
SCRIPTS = {name: _LUA["common"] + source for name, source in _LUA.items() if name != "common"}


class GateUnreadable(Exception):
    """Redis did not answer, or has lost the run's record."""


class Superseded(Exception):
    """The run is in other hands now."""


class Gate:
    """`on_release` gets each run whose turn has come, with a lease to post it."""

    def __init__(self, redis: Redis, on_release: Callable[[Record], object] | None = None) -> None:
        self._scripts = {name: redis.register_script(source) for name, source in SCRIPTS.items()}
        self._on_release = on_release

    def admit(self, runs: Sequence[Run], *, vouch: bool) -> list[Run]:
        """Gives a ticket to each run that is new to the guard, and returns those to enqueue.

        `vouch` says that no reply can have been tried for them yet.
        """
        tickets = [
            {"id": r.id, "name": r.name, "chat": r.chat, "origin": r.origin_ms} for r in runs
        ]
        return self._queued(self._call("admit", runs=tickets, doubt=int(not vouch)))

    def states(self, runs: Sequence[Run]) -> list[str]:
        """Each run's state, or "" where Redis knows of none."""
        return list(self._call("states", ids=[run.id for run in runs])["states"])

    def take(self, run: Run) -> Record | None:
        """Leases a queued run. Of several jobs for one run, only one gets it."""
        taken = self._call("take", id=run.id).get("taken")
        return _record(taken) if taken else None

    def note(self, record: Record) -> None:
        self._change("note", record, fields=_fields(record))

    def offer(self, record: Record) -> None:
        """Gives up the lease, and holds the run's draft until its turn."""
        self._change("offer", record, fields=_fields(record))

    def retry(self, record: Record, delay: float) -> None:
        """Gives up the lease. The ticket keeps its place until the chat's wait runs out."""
        self._change("retry", record, fields=_fields(record), delay=_ms(delay))

    def end(self, record: Record, marker: Marker) -> Marker:
        """Moves the frontier. Returns the marker to write: the first that was noted for the run."""
        posted = marker.outcome is Outcome.POSTED
        answer = self._change("end", record, marker=store.encode(marker).decode(), posted=posted)
        if "ended" in answer:
            ended = _record(answer["ended"])
            return replace(ended.marker or marker, passage=ended.passage)
        return marker

    def settle(self, run: Run) -> None:
        """Once the marker is written, shrinks the run's record to its guard."""
        self._call("settle", id=run.id, guard=_ms(config.enqueue_guard), idle=_ms(config.chat_idle))

    def renew(self, records: Collection[Record]) -> None:
        if records:
            self._call("renew", leases=[[record.run.id, record.lease] for record in records])

    def expire(self, queue_key: str) -> list[Run]:
        """Acts on the deadlines that have passed, and returns the runs to enqueue again."""
        return self._queued(self._call("expire", queue=queue_key, renewal=_ms(1.5 * RENEW_EVERY)))

    def set_paused(self, paused: bool) -> None:
        self._call("pause", paused=paused)

    def look(self, chat: str, runs: Sequence[Run]) -> list[Record]:
        """The head of the chat's line in order, then those of `runs` that are alive outside it."""
        answer = self._call("look", chat=chat, ids=[run.id for run in runs])
        return [_record(fields) for fields in answer.get("runs", ())]

    def _change(self, script: str, record: Record, **arguments: object) -> dict[str, Any]:
        run = record.run
        answer = self._call(script, id=run.id, chat=run.chat, lease=record.lease, **arguments)
        if answer.get("refused") == "missing":
            raise GateUnreadable("the run's record is gone")
        if answer.get("refused"):
            raise Superseded("the run's lease has ended")
        return answer

    def _call(self, script: str, **arguments: object) -> dict[str, Any]:
        arguments.update(new_lease=uuid4().hex, lease_time=_ms(LEASE), wait=_ms(config.gate_wait))
        try:
            data = self._scripts[script](args=[msgspec.json.encode(arguments)])
        except RedisError as error:
            raise GateUnreadable(str(error)) from error
        answer = msgspec.json.decode(data, type=dict[str, Any])
        for released in answer.get("released", ()):
            assert self._on_release, "only a worker may move the frontier"
            self._on_release(_record(released))
        return answer

    @staticmethod
    def _queued(answer: dict[str, Any]) -> list[Run]:
        return [Run.named(name) for name in answer.get("queued", ())]


def _ms(seconds: float) -> int:
    return round(seconds * 1000)


def _fields(record: Record) -> dict[str, str]:
    return {
        "progress": store.encode(record.progress).decode(),
        "draft": record.sealed_draft,
        "doubt": str(int(record.reply_in_doubt)),
    }


def _record(fields: dict[str, Any]) -> Record:
    progress, marker = fields.get("progress"), fields.get("marker")
    return Record(
        run=Run.named(fields["name"]),
        lease=fields["lease"],
        state=fields["state"],
        passage=Passage(
            ticket=int(fields["ticket"]),
            admitted_at=int(fields["admitted_at"]) / 1000,
            behind=int(fields.get("behind", 0)) or None,
            released_at=int(fields.get("released_at", 0)) / 1000 or None,
            stepped_over="stepped_over" in fields,
        ),
        progress=store.decode(progress, Progress) if progress else Progress(),
        reply_in_doubt=fields["doubt"] == "1",
        out_of_place=fields.get("out_of_place", False),
        sealed_draft=fields["draft"],
        marker=store.decode(marker, Marker) if marker else None,
    )
