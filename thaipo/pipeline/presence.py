"""Which workers and dispatchers are alive. RQ's own list keeps a killed worker for minutes."""

import os
import socket
from typing import NamedTuple, cast

from redis import Redis

LIFETIME = 10


class Presence(NamedTuple):
    name: str
    seen_ago: float
    in_flight: int


def announce(redis: Redis, role: str, in_flight: int = 0) -> None:
    name = f"{socket.gethostname()}:{os.getpid()}"
    with redis.pipeline() as batch:
        batch.set(f"thaipo:{role}:{name}", in_flight, ex=LIFETIME)
        batch.sadd(f"thaipo:{role}s", name)
        batch.execute()


def alive(redis: Redis, role: str) -> list[Presence]:
    present = []
    for name in sorted(map(bytes.decode, cast(set[bytes], redis.smembers(f"thaipo:{role}s")))):
        key = f"thaipo:{role}:{name}"
        ms_left, in_flight = redis.pttl(key), redis.get(key)
        if in_flight is None:
            redis.srem(f"thaipo:{role}s", name)
        else:
            present.append(Presence(name, LIFETIME - ms_left / 1000, int(in_flight)))
    return present
