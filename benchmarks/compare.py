"""ThaiPo beside the same bot on Celery's gevent pool and on 32 stock RQ workers."""

import argparse
import sys
from collections.abc import Callable
from functools import cache

from benchmarks import trial
from benchmarks.trial import Figures, Load

# Each pair is compared at a rate that the peer keeps up with.
RATES = {"Celery": 100, "RQ": 15}
SECONDS, ROUGH_SECONDS, SEARCH_SECONDS = 40, 45, 15
ROUGH_RATE = 80
STEP, PRECISION = 1.4, 1.1


@cache
def measure(system: str, load: Load) -> Figures:
    figures = trial.run(system, load)
    print(f"{system} at {load.rate} a second: p99 {figures.p99:.2f} s", file=sys.stderr)
    return figures


def highest_rate(system: str, start: int, seed: int, returning: bool) -> int:
    """Steps up or down until the limit is bracketed, and then closes in on it."""
    held, failed, rate = 0, 0, start
    while not (held and failed) or failed > max(held * PRECISION, held + 1):
        figures = measure(system, Load(rate, SEARCH_SECONDS, seed, returning, patience=2))
        if figures.p99 < 1 and not figures.verdict.lost:
            held = rate
        else:
            failed = rate
        rate = round((held * failed) ** 0.5) or round(held * STEP) or int(failed / STEP)
        if not rate:
            break
    return held


def row(label: str, peer: str, ours: float, theirs: float, digits: int = 0) -> None:
    ratio = f"{ours / theirs:.2f}" if theirs else ""
    print(f"{label:<46}{ours:>8.{digits}f}{theirs:>8.{digits}f}  {peer:<7}{ratio:>6}", flush=True)


def pair(
    label: str, peer: str, load: Load, read: Callable[[Figures], float], digits: int = 0
) -> None:
    ours, theirs = measure("ThaiPo", load), measure(peer, load)
    row(label, peer, read(ours), read(theirs), digits)
    if ours.verdict.lost or ours.verdict.duplicated:
        sys.exit(f"ThaiPo lost {ours.verdict.lost}, and duplicated {ours.verdict.duplicated}.")


def cost(seed: int) -> None:
    for peer, rate in RATES.items():
        for chats, returning in (("new", False), ("returning", True)):
            load, at = Load(rate, SECONDS, seed, returning), f"{rate}/s, {chats} chats"
            pair(f"CPU ms per message, {at}", peer, load, lambda f: sum(f.cpu_ms.values()), 1)
            pair(f"Memory MB, {at}", peer, load, lambda f: sum(f.megabytes.values()))
            pair(f"p99 added delay ms, {at}", peer, load, lambda f: f.p99 * 1e3)


def order(seed: int) -> None:
    for chats, returning in (("new", False), ("returning", True)):
        load = Load(ROUGH_RATE, ROUGH_SECONDS, seed, returning, rough=True)
        of = f"stalls, {chats} chats"
        pair(
            f"Misordered of {load.rate * load.seconds}, {of}",
            "Celery",
            load,
            lambda f: f.verdict.misordered,
        )
        pair(f"p99 added delay ms, {of}", "Celery", load, lambda f: f.p99 * 1e3)
        pair(f"Model calls, {of}", "Celery", load, lambda f: f.model_calls)
        pair(f"Quota spent, {of}", "Celery", load, lambda f: f.quota_spent)


def rate(seed: int) -> None:
    for chats, returning in (("new", False), ("returning", True)):
        ours = highest_rate("ThaiPo", 2 * RATES["Celery"], seed, returning)
        for peer, start in RATES.items():
            theirs = highest_rate(peer, start, seed, returning)
            row(f"Highest rate, {chats} chats", peer, ours, theirs)


def main() -> None:
    parts = {part.__name__: part for part in (cost, order, rate)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    print(f"{'':<46}{'ThaiPo':>8}{'Peer':>8}{'Ratio':>15}", flush=True)
    for name in options.only:
        parts[name](options.seed)


if __name__ == "__main__":
    main()
