"""The management commands, start-up included."""

import secrets

from benchmarks.wide.chats import await_posts
from benchmarks.wide.site import DAY, HOUR, MINUTE, Figure, Figures, Site, timed
from thaipo.simulator.pager import Pager

ROUNDS = 2


def everyday(site: Site) -> Figures:
    size, chats = 2000 * site.scale, site.chats(20 * site.scale)
    letters = size // 10
    parked = site.said(site.messages(letters, chats), 20 * MINUTE, 10 * MINUTE)
    ids = (event["webhookEventId"] for event in parked)

    def best(line: str, says: str, times: int = 1) -> Figure:
        """Each round has a dead letter of its own for ID."""
        lines = (line.replace("ID", next(ids)) for _ in range(ROUNDS))
        return min(site.time(f"  {line}", each, says, times) for each in lines)

    yield site.time("migrate, in a new folder", "migrate", "Applying consoles")
    site.write_past(
        posted=site.said(site.messages(size - 2 * letters, chats), 6 * DAY, HOUR),
        stale=site.said(site.messages(letters, chats), 6 * DAY, 2 * HOUR),
        parked=parked,
    )
    yield site.time(f"rebuildview, {size:,} messages", "rebuildview", f" {size} log entries")
    yield timed("  serve, until it answers and has a worker", site.stack.serve)
    yield best("--help", "deadletters")
    yield best("requeue --help", "--deliver-late")
    yield best("migrate", "No migrations to apply")
    yield best("status --json", f'"dead_letters": {letters},')
    yield best("deadletters", "\n", letters)
    yield best("deadletters --json", "will_post", letters)
    yield best("staledrops", "stale: ", 100)
    yield best("messages", "parked: ", 100)
    yield best("messages --csv --limit 0", "\n", size)
    yield best("show ID --reveal", "Run 1")
    yield best("requeue --all --dry-run --json", "will_post", letters)
    yield best("requeue ID", "queued")
    yield best("discard ID", "discarded")
    yield best("pause", "Paused")
    yield best("resume", "Resumed")
    yield best("price simulated 2.5 10", "simulated")
    yield best("doctor", "ok    ", 9)
    yield best("translate Hello", "สวัสดี")
    site.stack.environment["THAIPO_ALERT_URLS"] = Pager(site.simulator).url
    yield best("testalert", "delivered")


def moving(site: Site) -> Figures:
    size, environment = 200 * site.scale, site.stack.environment
    environment["THAIPO_MASTER_KEY"] = old_key = secrets.token_hex()
    site.write_past(posted=site.said(site.messages(size, site.chats(size)), 6 * DAY, HOUR))
    copy, equal = f"copystore {site.stack.folder.as_uri()}/copy", "The two stores are equal."
    yield site.time(f"copystore, {size:,} chats with a message each", copy, equal)
    yield site.time("  copystore --verify", f"{copy} --verify", equal)

    site.build_view()
    environment |= {"THAIPO_MASTER_KEY": secrets.token_hex(), "THAIPO_OTHER_MASTER_KEY": old_key}
    site.stack.serve()
    yield site.time("  rotatekey", "rotatekey", f"Wrapped {size} chat keys")


def in_bulk(site: Site) -> Figures:
    size = 100 * site.scale
    wanted, unwanted = (site.messages(size, site.chats(size // 10)) for _ in range(2))
    site.write_past(
        parked=site.said(unwanted, DAY, 2 * HOUR) + site.said(wanted, 20 * MINUTE, 10 * MINUTE)
    )
    site.stack.environment["THAIPO_REQUEUE_RATE"] = "1000"  # or this would time only the pacing
    site.build_view()
    site.stack.serve()

    def requeue() -> None:
        site.command("requeue --verdict will_post", "queued", size)
        await_posts(site, wanted)

    yield timed(f"requeue, unpaced, until {size:,} dead letters are posted", requeue)
    yield site.time("  discard as many", "discard --all", "discarded", size)
