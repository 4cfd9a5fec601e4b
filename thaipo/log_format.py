"""Log lines that outside text cannot forge."""

import logging
import re

FORMAT = "%(asctime)s %(levelname)s %(name)s %(message)s"

# Under gevent, asking for the thread makes one up for each greenlet that logs.
logging.logThreads = False

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029]")


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Only a record's first line starts at the margin, whichever library wrote it."""
        text = _CONTROL.sub(lambda control: ascii(control[0])[1:-1], super().format(record))
        return text.replace("\n", "\n    ")
