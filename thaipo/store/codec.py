"""Values as bytes: versioned JSON, encrypted if it is a chat's own."""

from typing import TypeVar

import msgspec

from thaipo.store import keyring
from thaipo.store.errors import Unreadable

FORMAT = 1

T = TypeVar("T", bound=msgspec.Struct)


class Private(msgspec.Struct):
    """A value that may hold chat text or names. It is only ever encoded under its chat's key."""

    chat: str


class Envelope(msgspec.Struct, omit_defaults=True):
    format: int
    value: msgspec.Raw = msgspec.Raw()
    chat: str = ""
    sealed: bytes = b""


def encode(value: msgspec.Struct) -> bytes:
    data = msgspec.json.encode(value)
    if isinstance(value, Private):
        sealed = keyring.seal(keyring.key_of((value.chat,), create=True), data)
        return msgspec.json.encode(Envelope(FORMAT, chat=value.chat, sealed=sealed))
    return msgspec.json.encode(Envelope(FORMAT, msgspec.Raw(data)))


def decode(data: bytes | str, schema: type[T]) -> T:
    try:
        envelope = msgspec.json.decode(data, type=Envelope)
        if envelope.format != FORMAT:
            raise Unreadable(f"format {envelope.format} is from a later version")
        if not envelope.sealed:
            return msgspec.json.decode(envelope.value, type=schema)
        key = keyring.key_of((envelope.chat,), create=False)
        return msgspec.json.decode(keyring.unseal(key, envelope.sealed), type=schema)
    except ValueError:
        raise Unreadable(f"not a valid {schema.__name__}") from None
