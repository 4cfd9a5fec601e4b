"""32 of RQ's default workers, forked from one warm process so that they share its memory."""

from rq import Queue
from rq.worker_pool import WorkerPool

from benchmarks.peers.storage import redis

queue = Queue(connection=redis)


def enqueue(*arguments: object) -> None:
    queue.enqueue("benchmarks.peers.job.run", *arguments)


if __name__ == "__main__":
    from benchmarks.peers import job

    job.warm_up()
    WorkerPool([queue], redis, num_workers=32).start(logging_level="WARNING")
