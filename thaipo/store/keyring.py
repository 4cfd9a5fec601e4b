"""A key for each chat, kept in the store and wrapped by the master key."""

import hashlib
import os
from functools import cache
from threading import Lock

from cachetools import LRUCache, cached
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from thaipo import datadir
from thaipo.settings import DATA_DIR, config
from thaipo.store.backend import backend
from thaipo.store.errors import StoreError, Unreadable
from thaipo.store.layout import Owner, object_key

FORMAT = b"\x01"
NONCE_SIZE = 12
MASTER_KEY_FILE = DATA_DIR / "master.key"
# Sealed with the master key when the store is made.
CANARY = "canary"


def seal(key: bytes, plain: bytes) -> bytes:
    nonce = os.urandom(NONCE_SIZE)
    return FORMAT + nonce + AESGCM(key).encrypt(nonce, plain, FORMAT)


def unseal(key: bytes, sealed: bytes) -> bytes:
    version, nonce, body = sealed[:1], sealed[1 : 1 + NONCE_SIZE], sealed[1 + NONCE_SIZE :]
    try:
        return AESGCM(key).decrypt(nonce, body, version)
    except (InvalidTag, ValueError):
        raise Unreadable("damaged, or encrypted with another key") from None


@cache
def master_key() -> bytes:
    if not config.master_key and backend().get(CANARY) and not MASTER_KEY_FILE.exists():
        raise StoreError(f"{MASTER_KEY_FILE} is missing: restore it, or set THAIPO_MASTER_KEY")
    secret = config.master_key or datadir.secret(MASTER_KEY_FILE)
    return hashlib.sha256(secret.encode()).digest()


def new_wrapped_key() -> bytes:
    return seal(master_key(), AESGCM.generate_key(256))


@cached(LRUCache(10_000), key=lambda owner, create: owner, lock=Lock())
def key_of(owner: Owner, create: bool) -> bytes:
    name = object_key("key", owner)
    wrapped = backend().get(name)
    if wrapped is None:
        if not create:
            raise Unreadable("its chat has no key")
        wrapped = backend().put_if_absent(name, new_wrapped_key())
    return unseal(master_key(), wrapped)
