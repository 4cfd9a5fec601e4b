"""Processes that end: by kill -9, by SIGTERM, and at the hands of a message."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from subprocess import Popen

import psutil
from aiohttp import web as http

from chaos.deployment import Deployment
from chaos.faults.services import send_by
from chaos.trial import Trial


def web(trial: Trial) -> None:
    deployment, feed = trial.deployment, trial.feed
    trial.lead_in()
    victims, answered = deployment.family("web"), trial.rng.randint(1, 5)
    # Some of these will have been answered, some only logged, and some not read yet.
    # It is more than the web process has threads, so no one batch answers them all.
    burst = feed.say(*(f"burst {number}" for number in range(100)))

    async def kill_in_mid_burst() -> None:
        while sum(bool(message.acknowledged_at) for message in burst) < answered:
            await asyncio.sleep(0)
        deployment.kill(victims)

    deployment.simulator.start(kill_in_mid_burst()).result(timeout=30)
    trial.healed()
    trial.settle()
    trial.require(feed.answers[None], "no webhook was cut off")


def worker(trial: Trial) -> None:
    trial.lead_in()
    # The calls that are in flight now may all have ended by the kill.
    stall = trial.deployment.model.faults.add("under way", delay=math.inf)
    trial.feed.say("under way")
    trial.expect(lambda: stall.hits, "the model to be called")
    trial.deployment.kill(trial.deployment.family("worker"))
    stall.lift()
    trial.healed()
    trial.settle()
    trial.require(trial.logged("worker.died"), "the worker died with nothing in hand")


def dispatcher(trial: Trial) -> None:
    deployment = trial.deployment
    with deployment.fast_path_broken():  # or chats would not miss it
        trial.lead_in()
        deployment.kill(deployment.family("dispatcher"))
        trial.healed()
        trial.expect(lambda: trial.logged("dispatcher.started"), "another dispatcher")
        trial.settle()
    trial.require(trial.logged("sweep.admitted"), "the dispatcher had nothing to do")


def after_acceptance(route: str, trial: Trial) -> None:
    """LINE has shown the post, and the worker never hears of it."""
    deployment = trial.deployment
    send_by(route, trial)
    trial.lead_in()
    kill = partial(kill_the_caller, deployment)
    fault = deployment.line.faults.add(f"/message/{route}", times=1, before_answer=kill)
    trial.expect(lambda: fault.hits, f"a {route}")
    trial.healed()
    trial.settle()
    repeats = [r for r in deployment.line.faults.requests if r.status in (400, 409)]
    trial.require(repeats, "LINE saw no repeat of the post")


def before_marker(trial: Trial) -> None:
    """The worker has heard that LINE accepted a post, and is kept from writing its marker."""
    deployment = trial.deployment
    store, away = deployment.store, deployment.store.with_name("away")
    trial.lead_in()
    [message] = trial.feed.say("the last before the kill")
    deployment.line.faults.add(
        f'] {message.text}"', times=1, before_answer=lambda request: store.rename(away)
    )
    trial.expect(away.exists, "the post")
    [event] = [e for e, said in trial.feed.by_event.copy().items() if said is message]
    trial.expect(lambda: trial.logged(f"run.store_failed run={event}"), "a try at the marker")
    deployment.kill(deployment.family("worker"))
    away.rename(store)
    trial.healed()
    trial.settle()


def killer_message(trial: Trial) -> None:
    deployment = trial.deployment
    trial.lead_in()
    text = "this kills whoever translates it"  # too short to be streamed, so no answer gets out
    kill = partial(kill_the_caller, deployment)
    fault = deployment.model.faults.add(text, before_answer=kill)
    trial.say_what_must_park(text, "killed_worker")
    trial.healed()
    trial.expect(lambda: trial.logged("reason=killed_worker"), "it to park", 180)
    trial.settle(within=None)
    trial.require(trial.logged("worker.aside"), "no side process tried it")
    trial.require(trial.logged("worker.started") == 2, "it did not kill exactly two workers")
    trial.row.note = f"{fault.hits} deaths"


def rolling_deploy(trial: Trial) -> None:
    deployment = trial.deployment
    trial.lead_in()
    for part in trial.rng.sample(["web", "worker", "dispatcher"], 3):
        old = roll_a_busy_worker(trial) if part == "worker" else deployment.roll(part)
        if not deployment.wait(partial(has_exited, old), 10):
            old.kill()
        trial.require(old.wait() == 0, f"the old {part} exited with {old.returncode}")
    trial.healed()
    trial.settle(in_order=True)
    trial.require(not trial.logged("Traceback"), "the log has a traceback")


def roll_a_busy_worker(trial: Trial) -> Popen[bytes]:
    stall = trial.deployment.model.faults.add("under way", delay=math.inf)
    [message] = trial.feed.say("under way")
    trial.expect(lambda: stall.hits, "the model to be called")
    old = trial.deployment.roll("worker")
    trial.expect(lambda: trial.logged("worker.draining"), "the worker to drain")
    stall.lift()
    trial.expect(lambda: trial.logged("worker.stopped"), "the worker to stop")
    trial.require(message.chat.posts, "the worker did not drain")
    return old


def has_exited(process: Popen[bytes]) -> bool:
    return process.poll() is not None


def kill_the_caller(deployment: Deployment, request: http.Request) -> None:
    """The worker, or its side process."""
    deployment.kill(list(owner_of(request, deployment.family("worker"))))


def owner_of(request: http.Request, suspects: list[psutil.Process]) -> Iterator[psutil.Process]:
    """Whoever has the other end of its connection."""
    peer = request.get_extra_info("peername")
    for process in suspects:
        with suppress(psutil.Error):
            if any(connection.laddr == peer for connection in process.net_connections("tcp4")):
                yield process
