import argparse
import sys
import traceback
from collections.abc import Callable

from benchmarks import wide
from benchmarks.wide import chats, commands, idle, log
from benchmarks.wide.site import Figure, Figures, Site
from thaipo.simulator.stack import simulated_stack

Part = Callable[[Site], Figures]

PARTS: dict[str, Part] = {
    "commands": commands.everyday,
    "moving": commands.moving,
    "requeue": commands.in_bulk,
    "sweep": log.sweep,
    "history": log.history,
    "flush": chats.flush,
    "busy": chats.busy,
    "quiet": chats.quiet,
    "idle": idle.on_a_folder,
    "idle-s3": idle.on_a_bucket,
}


def measure(part: Part, scale: int, seed: int) -> list[Figure]:
    with simulated_stack() as stack:
        return list(part(Site(stack, scale, seed)))


def row(usual: Figure, large: Figure) -> str:
    ratio = f"{large.amount / usual.amount:.1f}" if usual.amount else ""
    return f"{usual.name:<58}{usual.amount:>8.2f}{large.amount:>9.2f} {usual.unit:<3}{ratio:>6}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.wide", description=wide.__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    print(f"{'':<58}{'Usual':>8}{'Tenfold':>9}{'Ratio':>10}", flush=True)
    failed = []
    for name in options.only:
        try:
            usual, large = (measure(PARTS[name], scale, options.seed) for scale in (1, 10))
            print(*map(row, usual, large), sep="\n", flush=True)
        except Exception:  # the other parts are still worth having
            traceback.print_exc()
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
