"""Whether the store is fit to run on."""

import sys

from thaipo.store import keyring
from thaipo.store.backend import backend
from thaipo.store.errors import StoreError, Unreadable

CANARY = "canary"


def verify() -> None:
    """Raises unless the store takes writes, honours put-if-absent and matches the master key."""
    first = backend().put_if_absent(CANARY, keyring.new_wrapped_key())
    if backend().put_if_absent(CANARY, keyring.new_wrapped_key()) != first:
        raise StoreError("it ignores put-if-absent")
    try:
        keyring.unseal(keyring.master_key(), first)
    except Unreadable:
        raise StoreError("THAIPO_MASTER_KEY (or master.key) is not this store's key") from None


def verify_or_exit() -> None:
    try:
        verify()
    except StoreError as error:
        sys.exit(f"The store cannot be used: {error}")
