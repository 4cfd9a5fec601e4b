class StoreError(Exception):
    pass


class Unavailable(StoreError):
    """The store did not answer, or could not write. A write may have landed all the same."""


class Unreadable(StoreError):
    """The store answered with something damaged, or written by a later version."""
