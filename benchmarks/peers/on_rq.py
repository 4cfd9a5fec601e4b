"""32 of RQ's default workers, forked from one warm process so that they share its memory."""

import signal

from rq import Queue
from rq.worker_pool import WorkerPool

from benchmarks.peers.storage import redis

queue = Queue(connection=redis)


def enqueue(*arguments: object) -> None:
    queue.enqueue("benchmarks.peers.job.run", *arguments)


if __name__ == "__main__":
    from benchmarks.peers import job

    job.warm_up()
    signal.pthread_sigmask(
        signal.SIG_UNBLOCK, [signal.SIGINT]
    )  # the pool stops its workers with it
    WorkerPool([queue], redis, num_workers=32).start(logging_level="WARNING")
