"""Times the console through gunicorn, on a large view and on a tenth of it, side by side."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial

import requests

from thaipo.simulator.stack import Stack, simulated_stack

PASSWORD = "a password for the benchmark"
BUSY_CHAT = f"C{0:032x}"
GLOSSARY = f"chats/{BUSY_CHAT}/glossary/"
YESTERDAY = f"{datetime.now(UTC) - timedelta(days=1):%Y-%m-%dT%H:%M}"
MESSAGES = 1_000_000
ROUNDS = 25

PAGES = {
    "Overview": "",
    "Overview, 7 days": "?range=7d",
    "Dead letters": "dead/",
    "Dead letters, one cause": "dead/?cause=model_timeout",
    "Dead letters, will post": "dead/?verdict=will_post",
    "Dead letters, too old": "dead/?verdict=will_be_dropped",
    "Dead letters, busiest chat": f"dead/?chat={BUSY_CHAT}",
    "Dead letters, since yesterday": f"dead/?since={YESTERDAY}",
    "Dead letters, by id": f"dead/?id={100:026d}",
    "Dead letters, page 20": "dead/?page=20",
    "Stale drops": "stale/",
    "Stale drops, busiest chat": f"stale/?chat={BUSY_CHAT}",
    "Messages": "messages/",
    "Messages, a chat and a time": f"messages/?chat=Group+0000&around={YESTERDAY}",
    "Messages, stepped over": "messages/?gate=stepped_over",
    "One message": f"messages/{100:026d}/",
    "Chats": "chats/",
    "Chats, searched": "chats/?search=000",
    "The busiest chat": f"chats/{BUSY_CHAT}/",
    "Its glossary, full": GLOSSARY,
    "System": "system/",
    "Costs": "costs/",
    "Audit": "audit/",
    "A bulk action on 10,000 letters": "audit/1/",
    "Operators": "operators/",
    "One operator": "operators/1/",
    "Account": "account/",
    "CSV of 10,000 dead letters": "dead/?cause=model_timeout&format=csv",
    "CSV of every chat": "chats/?format=csv",
    "CSV of costs by chat": "costs/?by=chat&format=csv",
    "CSV of the bulk action": "audit/1/?format=csv",
    "/metrics": "../metrics",
}


class Operator:
    def __init__(self, stack: Stack) -> None:
        self.session, self.url = requests.Session(), f"{stack.url}/console/"
        self.session.trust_env = False
        self.get("login/")
        self.post("login/", username="admin", password=PASSWORD)
        self.post(f"{self.preview()}confirm/", fresh="discard", old="discard")
        self.post("audit/1/cancel/")
        terms = "".join(f"term {n},คำ {n}\n" for n in range(500))
        assert "term 499" in self.post(GLOSSARY, {"file": terms}, **{"import": ""}).text

    def get(self, path: str) -> None:
        status = self.session.get(self.url + path, allow_redirects=False).status_code
        assert status == 200, f"{path} answered {status}"

    def post(
        self, path: str, files: dict[str, str] | None = None, /, **fields: str
    ) -> requests.Response:
        token = {"csrfmiddlewaretoken": self.session.cookies["csrftoken"]}
        answer = self.session.post(self.url + path, fields | token, files=files)
        answer.raise_for_status()
        return answer

    def preview(self) -> str:
        page = self.post("requeue/?cause=model_timeout", all="")
        counts = re.findall(r"<legend>([\d,]+)", page.text)
        assert sum(int(count.replace(",", "")) for count in counts) == 10_000
        return page.url.removeprefix(self.url)


def medians(tasks: Sequence[Callable[[], object]]) -> list[float]:
    """In milliseconds. The tasks take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in tasks]
    for _ in range(ROUNDS):
        for task, taken in zip(tasks, times, strict=True):
            started = time.perf_counter()
            task()
            taken.append((time.perf_counter() - started) * 1e3)
    return [statistics.median(taken) for taken in times]


def report(operators: list[Operator]) -> None:
    tasks: dict[str, Sequence[Callable[[], object]]] = {
        name: [partial(o.get, path) for o in operators] for name, path in PAGES.items()
    }
    tasks["Preview of 10,000 letters"] = [o.preview for o in operators]
    print(f"{'':<32}{'A tenth':>9}{'Full':>9}{'Ratio':>7}")
    for name, pair in tasks.items():
        small, large = medians(pair)
        print(f"{name:<32}{small:>6.0f} ms{large:>6.0f} ms{large / small:>7.1f}", flush=True)


def main() -> None:
    with ExitStack() as exits:
        operators: list[Operator] = []
        for size in (MESSAGES, MESSAGES // 10):
            print(f"Filling a view with {size:,} messages...", flush=True)
            stack = exits.enter_context(simulated_stack())
            stack.command("migrate").check_returncode()
            stack.add_operator("admin", PASSWORD)
            filler = [sys.executable, "-m", "benchmarks.fill", str(size)]
            subprocess.run(filler, env=stack.environment, check=True)
            stack.serve()
            operators.insert(0, Operator(stack))
        report(operators)


if __name__ == "__main__":
    main()
