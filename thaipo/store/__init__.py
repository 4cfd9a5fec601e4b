"""All durable data: declared objects and edges, each request at a fixed cost.

Callers declare an `ObjectType` or an `EdgeType` and use its methods. Keys, formats, encryption
and the back end are this package's business alone.
"""

from thaipo.store.backend import now
from thaipo.store.checks import verify, verify_or_exit
from thaipo.store.codec import Private, decode, encode
from thaipo.store.errors import StoreError, Unavailable, Unreadable
from thaipo.store.layout import safe_id
from thaipo.store.types import EdgeType, ObjectType, Page

__all__ = [
    "EdgeType",
    "ObjectType",
    "Page",
    "Private",
    "StoreError",
    "Unavailable",
    "Unreadable",
    "decode",
    "encode",
    "now",
    "safe_id",
    "verify",
    "verify_or_exit",
]
