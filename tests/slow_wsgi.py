"""The real application, on a store that is slow to write the first event of a delivery."""

import time

from thaipo.settings import DATA_DIR
from thaipo.store.folder import Folder
from thaipo.wsgi import application

__all__ = ["application"]

put_if_absent = Folder.put_if_absent


def slow_for_first_events(self, key, data):
    if key.startswith("log/") and ".000." in key:
        time.sleep(0.6)
        while (DATA_DIR / "stall").exists():
            time.sleep(0.01)
    return put_if_absent(self, key, data)


Folder.put_if_absent = slow_for_first_events
