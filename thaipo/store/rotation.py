"""Wrapping every chat's key anew. Messages are under the chats' keys, so none is rewritten."""

from collections.abc import Iterator

from thaipo.store import access, layout
from thaipo.store.backend import backend
from thaipo.store.errors import Unreadable
from thaipo.store.keyring import CANARY, Key
from thaipo.store.locks import lock
from thaipo.store.parallel import each


def rewrap_keys() -> Iterator[tuple[str, bool]]:
    """Yields each chat, and whether its key could be opened. It is safe to cut short and repeat."""
    access.check("write", "key")
    after, more = "", True
    while more:
        names, more = backend().keys(layout.CHAT_KEYS, after, 1000)
        yield from each(_rewrap_chat, names)
        after = names[-1] if names else after
    # Last, so that no process starts with the new key alone while some chat needs the old.
    _rewrap(CANARY)


def _rewrap_chat(name: str) -> tuple[str, bool]:
    chat = layout.chat_of_key(name)
    try:
        with lock(chat):  # or this could bring back the key of a chat just forgotten
            _rewrap(name)
    except Unreadable:
        return chat, False
    return chat, True


def _rewrap(name: str) -> None:
    backend().put(name, Key.unwrap(backend().get(name) or b"").wrap())
