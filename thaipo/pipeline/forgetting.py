"""Erasing all that a chat said before its order to forget, while the chat talks on."""

import time
from contextlib import suppress
from itertools import chain

from thaipo import store
from thaipo.chats import settings
from thaipo.pipeline import markers, texts, withdrawal
from thaipo.pipeline.log import DELIVERIES, Run, position_at, runs_named
from thaipo.pipeline.withdrawal import Withdrawal
from thaipo.settings import config

# Longer than LINE waits for a webhook, so what was answered in time has been written by then.
WRITING_TIME = 3


def forget(order: Run, afresh: settings.Settings) -> None:
    withdrawal.close_chat(order, Withdrawal.FORGOTTEN)
    generation = settings.start_afresh(order.chat, afresh)
    time.sleep(WRITING_TIME)
    later = _said_after(order)
    with store.lock(order.chat):
        store.each(_carry_over, later)
        store.destroy_keys(order.chat, before=generation)


def _said_after(order: Run) -> list[Run]:
    since = position_at(min(order.origin, order.logged_at) - config.sweep_overlap)
    runs = runs_named(chain.from_iterable(DELIVERIES.pages((), since)))
    return [r for r in runs if r.chat == order.chat and r.number == 1 and r.place > order.place]


def _carry_over(run: Run) -> None:
    with suppress(store.Unreadable):
        if not withdrawal.why_withdrawn(run):  # by a second order, say
            DELIVERIES.reseal((), run.name)
            texts.TRANSCRIPTS.reseal(run.message)
            if marker := markers.read(run):  # its run may have erased it in between
                texts.erase_if_unwanted(run, marker)
