"""One process of Celery's gevent pool, without the chatter that a single worker can do without."""

if __name__ == "__main__":
    from gevent import monkey

    monkey.patch_all()

from celery import Celery

from benchmarks.peers.storage import SOCKET

app = Celery(broker=f"redis+socket://{SOCKET}")
app.conf.update(
    task_ignore_result=True,
    broker_pool_limit=64,
    broker_transport_options={"max_connections": 1000},
)


def enqueue(*arguments: object) -> None:
    app.send_task("job", arguments)  # by name, so that the web process loads no SDK


if __name__ == "__main__":
    from benchmarks.peers import job

    app.task(name="job")(job.run)
    job.warm_up()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["worker", "--pool", "gevent", "--concurrency", "1000", *quiet])
