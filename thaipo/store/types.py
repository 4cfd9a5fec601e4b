"""The store's API. An owner is a tuple of safe ids; `()` is the installation itself."""

from dataclasses import dataclass
from typing import Generic, NamedTuple

from thaipo.store import layout
from thaipo.store.backend import backend
from thaipo.store.codec import T, decode, encode
from thaipo.store.layout import Owner

PAGE_LIMIT = 1000


class Page(NamedTuple):
    positions: list[str]
    more: bool


@dataclass(frozen=True)
class _Declared(Generic[T]):
    name: str
    schema: type[T]

    def _get(self, key: str) -> T | None:
        data = backend().get(key)
        return None if data is None else decode(data, self.schema)

    def _put_if_absent(self, key: str, value: T) -> T:
        data = encode(value)
        stored = backend().put_if_absent(key, data)
        return value if stored == data else decode(stored, self.schema)


class ObjectType(_Declared[T]):
    """One value for each owner."""

    def get(self, owner: Owner) -> T | None:
        return self._get(layout.object_key(self.name, owner))

    def put(self, owner: Owner, value: T) -> None:
        backend().put(layout.object_key(self.name, owner), encode(value))

    def put_if_absent(self, owner: Owner, value: T) -> T:
        """Returns the value that won: this one, or the one that was there."""
        return self._put_if_absent(layout.object_key(self.name, owner), value)

    def delete(self, owner: Owner) -> None:
        backend().delete(layout.object_key(self.name, owner))


@dataclass(frozen=True)
class EdgeType(_Declared[T]):
    """An owner's write-once values, in the lexical order of their positions.

    A list that grows without bound declares `buckets`: the lengths of the prefixes by which its
    positions are grouped, so that a page costs the same however long the list is.
    """

    buckets: tuple[int, ...] = ()

    def append(self, owner: Owner, position: str, value: T) -> T:
        """Returns the value that holds the position: this one, or the one that was there."""
        return self._put_if_absent(self._key(owner, position), value)

    def get(self, owner: Owner, position: str) -> T | None:
        return self._get(self._key(owner, position))

    def delete(self, owner: Owner, position: str) -> None:
        backend().delete(self._key(owner, position))

    def page(self, owner: Owner, after: str = "", limit: int = PAGE_LIMIT) -> Page:
        prefix = layout.edge_prefix(self.name, owner, self.buckets)
        start = self._key(owner, after) if after else ""
        keys, more = backend().keys(prefix, start, min(limit, PAGE_LIMIT))
        return Page([key.removeprefix(prefix).rpartition("/")[2] for key in keys], more)

    def _key(self, owner: Owner, position: str) -> str:
        prefix = layout.edge_prefix(self.name, owner, self.buckets)
        return prefix + layout.edge_suffix(position, self.buckets)
