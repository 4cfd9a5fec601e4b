"""A chat's settings, as they stood at any recent moment.

Messages are handled in parallel and in any order, so recent commands are kept with their places
in the chat. A message gets those that were said before it, and no others.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from thaipo import store
from thaipo.chats import glossary
from thaipo.chats.commands import Command, Verb
from thaipo.settings import config
from thaipo.translation.languages import DEFAULT_PAIR, Pair

Place = tuple[int, ...]

MOST_CHANGES = 100


class Change(msgspec.Struct):
    event_id: str
    place: Place
    speaker: str
    command: Command

    @property
    def at(self) -> float:
        return self.place[0] / 1000


class Settings(msgspec.Struct, frozen=True, omit_defaults=True):
    languages: Pair = DEFAULT_PAIR
    is_paused: bool = False
    styles: dict[str, str] = {}  # by user id
    glossary: dict[str, str] = {}
    request_to_forget: Change | None = None
    forgotten_at: Place = ()

    def is_confirmed_by(self, change: Change) -> bool:
        request = self.request_to_forget
        if not request or change.command.verb is not Verb.FORGET:
            return change.place == self.forgotten_at  # its own run, repeated after a crash
        is_recent = change.at - request.at < config.command_stale_after
        return is_recent and request.speaker == change.speaker

    def after(self, change: Change) -> "Settings":
        match change.command.verb, change.command.arguments:
            case (Verb.PAUSE | Verb.RESUME) as verb, _:
                return replace(self, is_paused=verb is Verb.PAUSE)
            case Verb.LANGUAGES, [first, second] if first != second:
                return replace(self, languages=(first, second))
            case Verb.STYLE, [style] if change.speaker:
                return replace(self, styles=self.styles | {change.speaker: style})
            case Verb.ADD_TERM, [term, translation]:
                with suppress(glossary.Full):
                    terms = glossary.with_terms(self.glossary, {term: translation})
                    return replace(self, glossary=terms)
            case Verb.REMOVE_TERM, [term]:
                return replace(self, glossary=glossary.without_term(self.glossary, term))
            case Verb.FORGET, _ if self.is_confirmed_by(change):
                return Settings(is_paused=self.is_paused, forgotten_at=change.place)
            case Verb.ASK_TO_FORGET | Verb.FORGET, _:
                return replace(self, request_to_forget=change)
        return self


class Timeline(store.Private):
    base: Settings = Settings()
    changes: list[Change] = []

    def add(self, changes: Iterable[Change]) -> None:
        unique = {change.event_id: change for change in [*changes, *self.changes]}
        current = (change for change in unique.values() if change.place > self.base.forgotten_at)
        self.changes = sorted(current, key=lambda change: change.place)

    def before(self, place: Place) -> Settings:
        settings = self.base
        for change in self.changes:
            if change.place < place:
                settings = settings.after(change)
        return settings

    def was_paused(self, place: Place) -> bool:
        switches = (c for c in self.changes if c.command.verb in (Verb.PAUSE, Verb.RESUME))
        return Timeline(self.chat, self.base, list(switches)).before(place).is_paused

    def latest(self) -> Settings:
        return self.before((2**63,))


class Summary(msgspec.Struct):
    """The latest settings, without anything that people typed. Any operator may see it."""

    languages: Pair = DEFAULT_PAIR
    is_paused: bool = False
    terms: int = 0


TIMELINES = store.ObjectType("settings", Timeline, cached=True)
SUMMARIES = store.ObjectType("summary", Summary)


def read(chat: str) -> Timeline:
    with suppress(store.Erased):
        if timeline := TIMELINES.get((chat,)):
            return timeline
    return Timeline(chat)


def summary(chat: str) -> Summary:
    return SUMMARIES.get((chat,)) or Summary()


def record(chat: str, change: Change, unsettled_since: float) -> None:
    with _changing(chat) as timeline:
        timeline.add([change])
        # Older messages are stale and need no settings. A backlog's commands are obeyed at any age.
        long_ago = min(time.time(), unsettled_since) - config.stale_after
        old = sum(change.at < long_ago for change in timeline.changes)
        for _ in range(max(old, len(timeline.changes) - MOST_CHANGES)):
            timeline.base = timeline.base.after(timeline.changes.pop(0))


def edit_glossary(chat: str, edit: Callable[[dict[str, str]], dict[str, str]]) -> None:
    """An operator's edit. It also applies to earlier messages, should they be requeued."""
    with _changing(chat) as timeline:
        timeline.base = replace(timeline.base, glossary=edit(timeline.latest().glossary))
        superseded = (Verb.ADD_TERM, Verb.REMOVE_TERM)
        timeline.changes = [c for c in timeline.changes if c.command.verb not in superseded]


def start_afresh(chat: str, afresh: Settings) -> int:
    """Under a new key, whose generation it returns."""
    with _changing(chat) as timeline:
        timeline.base = afresh
        timeline.add([])
        return store.renew_key(chat)


@contextmanager
def _changing(chat: str) -> Iterator[Timeline]:
    with store.lock(chat):
        yield (timeline := read(chat))
        latest = timeline.latest()
        SUMMARIES.put((chat,), Summary(latest.languages, latest.is_paused, len(latest.glossary)))
        TIMELINES.put((chat,), timeline)
