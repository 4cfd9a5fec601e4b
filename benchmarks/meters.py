"""What a running system costs: CPU, memory and requests to S3."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil

from tests.s3_proxy import proxy_to
from tests.seaweed import seaweed
from thaipo.simulator.stack import Stack

Parts = dict[str, psutil.Process]


def parts_of_serve(stack: Stack) -> Parts:
    serve = psutil.Process(stack.parts["serve"].pid)
    names = {"thaipo.wsgi": "web", "worker": "worker", "dispatcher": "dispatcher"}
    return {"serve": serve} | {names.get(c.cmdline()[-1], "redis"): c for c in serve.children()}


def cpu_seconds(parts: Parts) -> dict[str, float]:
    """With that of children who have ended, as RQ's do after each job."""
    return _add_up(parts, lambda process: sum(process.cpu_times()[:4]))


def megabytes(parts: Parts) -> dict[str, float]:
    """Proportional where the system can tell, so that shared pages count once."""

    def size(process: psutil.Process) -> float:
        memory = process.memory_full_info()
        return getattr(memory, "pss", memory.rss) / 1e6

    return _add_up(parts, size)


def _add_up(parts: Parts, measure: Callable[[psutil.Process], float]) -> dict[str, float]:
    def total(process: psutil.Process) -> float:
        with suppress(psutil.NoSuchProcess):
            children = set(process.children()) - set(parts.values())
            return measure(process) + sum(map(total, children))
        return 0

    return {name: total(process) for name, process in parts.items()}


@contextmanager
def on_s3(stack: Stack) -> Iterator[Callable[[], Counter[str]]]:
    """Yields a count of the requests so far, by kind."""
    with seaweed() as s3, proxy_to(s3["AWS_ENDPOINT_URL"]) as proxy:
        store = {"THAIPO_STORE_URL": s3.new_url(), "THAIPO_MASTER_KEY": secrets.token_hex()}
        stack.environment |= s3 | store | {"AWS_ENDPOINT_URL": proxy.url}
        marks = {"LIST": "list-type=", "GET": "GET ", "PUT": "PUT ", "DELETE": "DELETE "}
        watches = {kind: proxy.add(mark) for kind, mark in marks.items()}
        yield lambda: Counter({kind: watch.hits for kind, watch in watches.items()})
