"""What was said around a message. It is read from the log, and waits for no other run."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from thaipo import store
from thaipo.chats import commands, names, settings
from thaipo.chats.settings import Change, Settings
from thaipo.line.webhook import Event, Kind
from thaipo.pipeline import markers, staleness, texts, withdrawal
from thaipo.pipeline.gate import Gate
from thaipo.pipeline.log import Run, read_delivery
from thaipo.pipeline.record import Record
from thaipo.translation.prompt import Context, Remark


def change_of(run: Run, event: Event) -> Change:
    command = commands.parse(event.text) or commands.Command(commands.Verb.HELP)
    return Change(run.event_id, run.place, event.speaker, command)


class Conversation:
    def __init__(self, source: Run, record: Record, gate: Gate) -> None:
        self.source, self.record, self.gate = source, record, gate

    @cached_property
    def event(self) -> Event:
        return read_delivery(self.source)

    @property
    def is_paused(self) -> bool:
        """A requeued message was not, or its text would be gone."""
        run = self.record.run
        is_said = run.kind.is_translated or run.kind is Kind.OTHER  # a location, say
        return run.number == 1 and is_said and self.timeline.was_paused(run.place)

    @cached_property
    def timeline(self) -> settings.Timeline:
        """With the commands that are still under way, which may not have been stored yet."""
        timeline = settings.read(self.source.chat)
        timeline.add(self._pending_changes())
        return timeline

    @cached_property
    def settings(self) -> Settings:
        return self.timeline.before(self.source.place)

    def context(self) -> Context:
        event = self.event
        # A later version of a message takes the place of an earlier one.
        earlier = {run.message_id: run for run in self.record.earlier}
        earlier.pop(self.source.message_id, None)
        history = list(filter(None, store.each(self._remark, list(earlier.values()))))
        quoted = self._remark(run) if (run := self._quoted(earlier)) else None

        speakers = [event.speaker, *(remark.speaker for remark in [*history, quoted] if remark)]
        known = names.look_up(event.chat, speakers)

        def named(remark: Remark) -> Remark:
            number = list(dict.fromkeys(speakers)).index(remark.speaker) + 1
            return Remark(known.get(remark.speaker, f"Speaker {number}"), remark.text)

        return Context(
            languages=self.settings.languages,
            speaker=known.get(event.speaker, ""),
            style=self.settings.styles.get(event.speaker, ""),
            mentions=event.mentions,
            history=list(map(named, history)),
            quoted=quoted and named(quoted),
            glossary=self.settings.glossary,
        )

    def _pending_changes(self) -> Iterator[Change]:
        for run in self.record.pending:
            came_in_time = run.kind is Kind.COMMAND and not staleness.is_stale(run, run.logged_at)
            if came_in_time and not withdrawal.is_unsent(run):
                with suppress(store.Unreadable):
                    yield change_of(run, read_delivery(run))

    def _quoted(self, earlier: dict[str, Run]) -> Run | None:
        """To quote one of the bot's bubbles is to quote the message that it translates."""
        if not self.event.quoted_id:
            return None
        chat, quoted = self.source.chat, self.event.quoted_id
        quoted = self.gate.original_of(chat, quoted) or quoted
        entries = (Run.named(marker.entry) for marker in markers.of_message((chat, quoted)))
        versions = (run for run in entries if run.number == 1 and run.kind.is_translated)
        return earlier.get(quoted) or max(versions, key=lambda run: run.place, default=None)

    def _remark(self, run: Run) -> Remark | None:
        """By user id. What is about to be erased must not reach the model either."""
        if run.place < self.settings.forgotten_at or self.timeline.was_paused(run.place):
            return None
        if self.record.has_withdrawals and withdrawal.is_unsent(run):
            return None
        with suppress(store.Unreadable):
            event = read_delivery(run)
            if text := texts.text_of(run, event):
                return Remark(event.speaker, text)
        return None
