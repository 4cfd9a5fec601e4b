"""The shape of keys."""

import hashlib
import re
import zlib
from functools import lru_cache
from itertools import pairwise

Owner = tuple[str, ...]

# Apart from the rest, so that a rotation lists nothing else.
CHAT_KEYS = "keys/"

_ID = re.compile(r"[A-Za-z0-9_-]{1,48}")
_POSITION = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9_.-]*")


def safe_id(outside: str) -> str:
    """An outside id, in a form that cannot escape a path or a key. LINE's own are unchanged."""
    return outside if _ID.fullmatch(outside) else stand_in(outside)


def stand_in(text: str, kind: str = "") -> str:
    """A safe id made from any text. Each starts with an underscore, and each kind has its own."""
    return f"_{kind}{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:32]}"


@lru_cache(4096)
def object_key(type_name: str, owner: Owner) -> str:
    """Whatever belongs to one owner lies in one of 4,096 partitions."""
    if not owner:
        return type_name
    if not all(map(_ID.fullmatch, owner)):
        raise ValueError(f"{owner!r} must pass through safe_id")
    name = "+".join(owner)
    return f"{zlib.crc32(name.encode()) % 4096:03x}/{name}.{type_name}"


def chat_key(chat: str) -> str:
    return CHAT_KEYS + object_key("key", (chat,))


def chat_of_key(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(".key")


def edge_prefix(type_name: str, owner: Owner, buckets: tuple[int, ...]) -> str:
    return object_key(type_name, owner) + ("/" if buckets else ".")


def edge_suffix(position: str, buckets: tuple[int, ...]) -> str:
    if not _POSITION.fullmatch(position):
        raise ValueError(f"{position!r} is not a position")
    return "".join(f"{position[start:end]}/" for start, end in pairwise((0, *buckets))) + position
