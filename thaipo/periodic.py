"""Work that repeats for as long as its process lives."""

import logging
import random
import time
from collections.abc import Callable
from threading import Thread

logger = logging.getLogger(__name__)


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.75, 1.25)


def every(seconds: float, name: str, task: Callable[[], object]) -> None:
    """Repeats `task` in the background. A spell of failures is logged when it starts and ends."""

    def repeat() -> None:
        failing = False
        while True:
            try:
                task()
            except Exception as error:
                if not failing:
                    logger.error("%s.failing error=%r", name, error)
                failing = True
            else:
                if failing:
                    logger.info("%s.recovered", name)
                failing = False
            time.sleep(jittered(seconds))

    Thread(target=repeat, name=name, daemon=True).start()
