"""What ThaiPo costs while nobody writes."""

import time

from benchmarks.meters import on_s3
from benchmarks.trial import AFTERMATH
from benchmarks.wide.site import HOUR, MINUTE, Figure, Figures, Site

IDLE_TIME = 15  # long enough for a deep sweep


def come_to_rest(site: Site) -> str:
    size = 50 * site.scale
    site.write_past(posted=site.said(site.messages(size, site.chats(5)), HOUR, 5 * MINUTE))
    site.build_view()
    site.stack.serve()
    time.sleep(AFTERMATH)
    return f"{size:,} messages in the last hour"


def on_a_folder(site: Site) -> Figures:
    yield site.idle(f"Idle on a folder, {come_to_rest(site)}: CPU", IDLE_TIME)


def on_a_bucket(site: Site) -> Figures:
    with on_s3(site.stack) as requests:
        name, before = f"Idle on S3, {come_to_rest(site)}: CPU", requests()
        yield site.idle(name, IDLE_TIME)
        made = requests() - before
        site.stack.stop("serve")
    for kind in ("LIST", "GET", "PUT"):
        yield Figure(f"  {kind} requests a minute", made[kind] * MINUTE / IDLE_TIME, "")
