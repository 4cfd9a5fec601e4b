"""The dispatcher's work on a long log. Each time includes the start of `serve`."""

import sys
import time
from collections.abc import Callable

from benchmarks.wide.chats import await_posts
from benchmarks.wide.site import DAY, HOUR, MINUTE, Figure, Figures, Site

# A little more than the deep sweep covers, and a little less than retention keeps.
RECENT, KEPT = 2 * HOUR + 10 * MINUTE, 7 * DAY - HOUR


def serve_until(site: Site, name: str, condition: Callable[[], object]) -> Figure:
    started = time.perf_counter()
    site.stack.serve()
    site.wait_until(condition, name)
    seconds = time.perf_counter() - started
    site.stack.stop("serve")
    return Figure(name, seconds)


def sweep(site: Site) -> Figures:
    size = 100_000 * site.scale
    recent = site.messages(size * RECENT // KEPT, site.chats(100))
    site.write_past(posted=site.said(recent, RECENT, 0))
    site.build_view()
    padding = map(str, (size - len(recent), KEPT, RECENT))
    site.python([sys.executable, "-m", "benchmarks.wide.padding", *padding])
    missed = old, new = site.messages(2, site.chats(2))
    site.write_past(missed=site.said([old], 40 * MINUTE, 0) + site.said([new], 10, 0))

    started = time.time()
    site.stack.serve()
    await_posts(site, missed)
    name = f"A log of {size:,}: start to a missed message's post"
    yield Figure(name, new.chat.posts[0].at - started)
    yield Figure("  and to one that only the deep sweep finds", old.chat.posts[0].at - started)
    yield site.idle("  CPU afterwards")
    assert site.stack.times_logged("sweep.admitted") == len(missed)


def history(site: Site) -> Figures:
    size, store = 1000 * site.scale, site.stack.folder / "store"
    site.write_past(posted=site.said(site.messages(size, site.chats(100)), 9 * DAY, 8 * DAY))
    site.build_view()

    (store / "cursor").unlink()
    site.stack.environment["THAIPO_RETENTION"] = str(30 * DAY)
    name = f"Start to the end of a sweep with no cursor, {size:,} entries"
    yield serve_until(site, name, (store / "cursor").exists)
    assert not site.stack.times_logged("sweep.admitted")
    assert any(store.glob("log/*"))

    del site.stack.environment["THAIPO_RETENTION"]
    yield serve_until(
        site, "  until retention has deleted them", lambda: not any(store.glob("log/*"))
    )
    yield site.time("  rebuildview, from their archive", "rebuildview", f" {size} log entries")
