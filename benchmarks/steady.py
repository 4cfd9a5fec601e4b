"""One trial of one system, in detail."""

import argparse
import sys

from benchmarks import trial
from benchmarks.systems import SYSTEMS
from benchmarks.trial import Load, percentile


def breakdown(figures: dict[str, float], unit: str, digits: int) -> str:
    each = ", ".join(f"{name} {figure:.{digits}f}" for name, figure in figures.items())
    return f"{sum(figures.values()):.{digits}f} {unit} ({each})"


def spread(seconds: list[float]) -> str:
    return ", ".join(f"p{rank} {percentile(seconds, rank) * 1e3:.0f} ms" for rank in (50, 99))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", choices=SYSTEMS, default="ThaiPo")
    parser.add_argument("--rate", type=int, default=100, help="messages a second")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--returning", action="store_true", help="ten bursts in each chat")
    parser.add_argument("--rough", action="store_true", help="stall calls and delay webhooks")
    parser.add_argument("--s3", action="store_true", help="on SeaweedFS, counting its requests")
    options = parser.parse_args()

    load = Load(options.rate, options.seconds, options.seed, options.returning, options.rough)
    figures = trial.run(options.system, load, options.s3)
    report = {
        "Sent": figures.sent,
        "Lost": figures.verdict.lost,
        "Duplicated": figures.verdict.duplicated,
        "Misordered": figures.verdict.misordered,
        "Model calls": figures.model_calls,
        "Quota spent": figures.quota_spent,
        "No 200 within 2 s": figures.sent - len(figures.webhook_answers),
        "Webhook answer": spread(figures.webhook_answers),
        "Added delay": spread(figures.verdict.added_delays),
        "CPU per message": breakdown(figures.cpu_ms, "ms", 2),
        "Memory": breakdown(figures.megabytes, "MB", 0),
    }
    if options.s3:
        report["S3 per message"] = breakdown(figures.s3_requests, "requests", 2)
    for name, figure in report.items():
        print(f"{name:<19}{figure}")
    sys.exit(bool(figures.verdict.lost or figures.verdict.duplicated))


if __name__ == "__main__":
    main()
