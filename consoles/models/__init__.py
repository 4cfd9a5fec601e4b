from consoles.models.audit import AuditEntry, Deed, Preview, Target
from consoles.models.settings import Preferences, Price, SentAlert
from consoles.models.view import Chat, Quota, RunRow, Spend, Tally, ViewCursor, moment

__all__ = [
    "AuditEntry",
    "Chat",
    "Deed",
    "Preferences",
    "Preview",
    "Price",
    "Quota",
    "RunRow",
    "SentAlert",
    "Spend",
    "Tally",
    "Target",
    "ViewCursor",
    "moment",
]
