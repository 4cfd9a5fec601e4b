"""From the log into the queue. Ingest, the dispatcher and requeues all come this way."""

import logging
from collections.abc import Sequence

import django_rq
from redis import RedisError

from thaipo.batches import batches
from thaipo.pipeline.gate import Gate, GateUnreadable
from thaipo.pipeline.log import Run
from thaipo.redis_pool import redis

logger = logging.getLogger(__name__)

# By name, so that the web process never imports what only a worker needs.
JOB = "thaipo.pipeline.job.start"
RUNS_PER_JOB = 16
# A job that a dying worker had popped is never deleted. One that expires is made again.
JOB_LIFETIME = 3600

queue = django_rq.get_queue(connection=redis)
gate = Gate(redis)


def admit(runs: Sequence[Run], *, vouch: bool) -> None:
    """All the runs have their tickets before any is enqueued, so none can overtake another."""
    enqueue(gate.admit(runs, vouch=vouch))


def admit_new(runs: Sequence[Run]) -> None:
    """The fast path, for runs that were just logged. If it fails, the dispatcher finds them."""
    try:
        admit(runs, vouch=True)
    except (GateUnreadable, RedisError) as error:
        for run in runs:
            logger.warning("admission.deferred run=%s error=%r", run.id, str(error))


def enqueue(runs: Sequence[Run], *, at_front: bool = False) -> None:
    """Runs share a job, since RQ's bookkeeping for one costs as much as a post."""
    if jobs := list(batches((run.name for run in runs), RUNS_PER_JOB)):
        queue.enqueue_many(
            queue.prepare_data(JOB, job, ttl=JOB_LIFETIME, description="", at_front=at_front)
            for job in (reversed(jobs) if at_front else jobs)
        )
