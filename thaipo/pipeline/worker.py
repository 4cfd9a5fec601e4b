"""An RQ worker that keeps hundreds of jobs in flight, each in a greenlet."""

import logging
import signal
import time
from collections import deque
from contextlib import suppress
from subprocess import Popen
from types import FrameType
from typing import Any

import django_rq
import gevent
from redis import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job

from thaipo import processes, store
from thaipo.pacing import pace
from thaipo.periodic import every
from thaipo.pipeline import admission, job, outages, presence
from thaipo.pipeline.gate import RENEW_EVERY
from thaipo.pipeline.lifeline import CHECK_EVERY, Lifeline
from thaipo.settings import config

logger = logging.getLogger(__name__)

# Under the 10 s that most supervisors allow. What is unfinished then goes to the next worker.
DRAIN_TIME = 7
HEARTBEAT_EVERY = 5
PACED_FROM = 20  # runs in hand, which is more than one busy chat has


class Shift:
    """What outlives each RQ worker, since RQ gives up on the first error from Redis."""

    def __init__(self) -> None:
        processes.allow_open_files()
        self.is_over = False
        self.side_process: Popen[bytes] | None = None
        self.lifeline = Lifeline(job.gate)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.end)
        every(CHECK_EVERY, "lifeline", self.lifeline.hold)
        every(RENEW_EVERY, "leases", lambda: job.gate.renew(list(job.in_hand)))

    def work(self) -> None:
        presence.start("worker", lambda: len(job.in_hand))
        every(0.1, "deadlines", self.watch_deadlines)
        every(CHECK_EVERY, "burials", self.lifeline.bury_the_gone)
        if not store.is_remote:  # or each of a run's many requests would wait for a tick
            # Redis answers at once, so it is not kept waiting.
            pace(lambda: len(job.in_hand) >= PACED_FROM and not job.redis.is_busy)
        logger.info("worker.started concurrency=%d", config.concurrency)

        queue = django_rq.get_queue()  # once, since each has a pool of its own
        while not self.is_over:
            with suppress(RedisError):  # "deadlines" reports it
                PooledWorker(self, queue).work(logging_level="WARNING")
            if not self.is_over:
                time.sleep(0.5)
        self.drain()

    def work_aside(self) -> None:
        """Tries the runs that may be killing workers, where that costs no others."""
        job.gate.is_aside = True
        runs = job.gate.suspects()
        for run in runs:
            logger.warning("worker.aside run=%s among=%d", run.id, len(runs))
            job.slots.spawn(job.take, run)
        while not (job.slots.join(timeout=0.1) or self.is_over):
            continue
        self.drain()

    def end(self, signum: int, frame: FrameType | None) -> None:
        self.is_over = True

    def watch_deadlines(self) -> None:
        due = job.gate.expire(admission.queue.key)
        admission.enqueue(due.urgent, at_front=True)
        admission.enqueue(due.queued)
        for step in due.probes:
            gevent.spawn(outages.look_again, step, job.gate)
        is_busy = self.side_process and self.side_process.poll() is None
        if due.has_suspects and not (is_busy or self.is_over):
            # If both are killed at once, as in a container, that counts as its death too.
            command = [*processes.THAIPO, "worker", "--aside"]
            self.side_process = processes.spawn(command, orphaned=signal.SIGKILL)

    def drain(self) -> None:
        logger.info("worker.draining jobs=%d", len(job.slots))
        if self.side_process:
            self.side_process.terminate()
        with gevent.Timeout(DRAIN_TIME, False):
            job.slots.join()
            job.posters.join()
        job.slots.kill(timeout=1)
        job.posters.kill(timeout=1)
        if self.side_process:
            processes.stop(self.side_process, patience=1)
        logger.info("worker.stopped")


class PooledWorker(SimpleWorker):
    def __init__(self, shift: Shift, queue: Queue) -> None:
        super().__init__([queue], serializer=queue.serializer, worker_ttl=20)
        self.shift = shift
        self.next_heartbeat = 0.0
        self.popped, self.spent = deque[Job](), list[bytes]()

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Dequeues only into free slots, so that a backlog stays in Redis for other workers."""
        with suppress(RedisError):
            while not (self.popped or self.shift.is_over):
                self.heartbeat()
                if job.slots.wait_available(timeout=1):
                    self.pop(others=job.slots.free_count() // admission.RUNS_PER_JOB - 1)
        return (self.popped.popleft(), self.queues[0]) if self.popped else None

    def pop(self, others: int) -> None:
        """Waits a second for a job, and takes others with it: each trip is a turn of the loop."""
        with self.connection.pipeline(transaction=False) as batch:
            for key in self.spent:  # no record is kept: each run's own is what recovery reads
                batch.delete(key)
            batch.blpop([admission.queue.key], 1)
            batch.lpop(admission.queue.key, max(others, 0))
            *_, first, rest = batch.execute()
        ids = [*(first or ())[1:], *(rest or ())]
        jobs = Job.fetch_many(map(bytes.decode, ids), self.connection, self.serializer)
        self.popped.extend(filter(None, jobs))
        self.spent = [rq_job.key for rq_job in self.popped]

    def execute_job(self, rq_job: Job, queue: Queue) -> None:
        with suppress(RedisError):
            rq_job.perform()

    def heartbeat(self, *args: Any, **kwargs: Any) -> None:
        """RQ asks for one around every job."""
        if time.monotonic() >= self.next_heartbeat:
            self.next_heartbeat = time.monotonic() + HEARTBEAT_EVERY
            super().heartbeat(*args, **kwargs)

    def check_for_suspension(self, burst: bool) -> None:
        """It would cost each job a round trip, and ThaiPo has a pause of its own."""

    def subscribe(self) -> None:
        """RQ's remote commands are for forked jobs, and polling for them would block us."""

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        self.shift.end(signum, frame)
