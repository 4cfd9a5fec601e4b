"""Pooled HTTP to LINE and the model. geventhttpclient costs half the CPU of urllib3 per request."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

from gevent import get_hub
from geventhttpclient import HTTPClient
from geventhttpclient.errors import HTTPParseError
from geventhttpclient.response import HTTPSocketResponse as Response

from thaipo import pools
from thaipo.settings import config

__all__ = ["BROKEN", "CannotConnect", "Response", "header", "read", "request"]

BROKEN = (OSError, HTTPParseError)
CONNECT_TIMEOUT = 4
BLOCK = 2**14


class CannotConnect(OSError):
    """So the request was never sent."""


def request(base_url: str, path: str, headers: Mapping[str, str], body: bytes = b"") -> Response:
    """A POST if there is a body. The caller sets the deadline, and releases the response."""
    client, root = _client(base_url, get_hub())
    return client.request("POST" if body else "GET", root + path, body, dict(headers))


def read(response: Response, limit: int) -> bytes:
    """Up to `limit` bytes."""
    data = bytearray()
    while len(data) < limit and (block := response.read(BLOCK)):
        data += block
    return bytes(data[:limit])


def header(response: Response, name: str) -> str | None:
    value = response.get(name)
    return value[0] if isinstance(value, list) else value


@cache
def _client(base_url: str, hub: object) -> tuple[HTTPClient, str]:
    """A connection belongs to the thread whose `hub` made it."""
    client = HTTPClient.from_url(
        base_url,
        concurrency=2**16,  # slots and hedges have their own limits
        connection_timeout=CONNECT_TIMEOUT,
        network_timeout=None,
        block_size=BLOCK,
    )
    pool: Any = client._connection_pool  # it has no public switch for any of these
    pool._create_socket = _connecting()(pool._create_socket)
    pool._socket_queue = pools.Idle(config.concurrency)
    pool.size = 0  # how many more times than twice a dropped GET is sent
    return client, quote(urlsplit(base_url).path, safe="/%:@")


@contextmanager
def _connecting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotConnect(type(error).__name__) from error
