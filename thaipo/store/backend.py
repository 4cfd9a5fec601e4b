"""What a back end must offer, and the one in use."""

from functools import cache
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from thaipo.settings import DATA_DIR, config
from thaipo.store.folder import Folder


class Backend(Protocol):
    """Bytes under keys. Writes are atomic and durable. Every method may raise `Unavailable`."""

    def create(self) -> None:
        """Makes the store if it is not there."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def put_if_absent(self, key: str, data: bytes) -> bytes:
        """Returns what the key holds afterwards, so repeating one's own write is harmless."""

    def delete(self, key: str) -> None: ...

    def keys(self, prefix: str, after: str, limit: int) -> tuple[list[str], bool]:
        """Up to `limit` keys in lexical order, and whether more may follow."""

    def now(self) -> float: ...


@cache
def backend() -> Backend:
    if config.store_url:
        return Folder(Path(unquote(config.store_url.removeprefix("file://"))))
    return Folder(DATA_DIR / "store")


def now() -> float:
    """The time by the store's own clock."""
    return backend().now()
