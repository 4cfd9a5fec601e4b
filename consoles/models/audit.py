"""Who did what to which messages. An entry with pending targets is a bulk action under way."""

from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _


class AuditEntry(models.Model):
    class Via(models.TextChoices):
        PAGE = "page", _("page")
        COMMAND = "command", _("command line")

    class Deed(models.TextChoices):
        REQUEUE = "requeue", _("Requeue")
        DELIVER_LATE = "deliver_late", _("Deliver late")
        DISCARD = "discard", _("Discard")
        CANCEL = "cancel", _("Cancelled a bulk action")
        REVEAL = "reveal", _("Revealed chat text")
        PAUSE = "pause", _("Paused translation")
        RESUME = "resume", _("Resumed translation")
        SET_PRICE = "set_price", _("Set a price")
        ADD_OPERATOR = "add_operator", _("Added an operator")
        CHANGE_OPERATOR = "change_operator", _("Changed an operator")
        REBUILD = "rebuild", _("Rebuilt the view")

    at = models.DateTimeField(auto_now_add=True)
    operator = models.TextField(db_index=True)
    via = models.TextField(choices=Via)
    deed = models.TextField(choices=Deed, db_index=True)
    detail = models.TextField(default="")
    results = models.JSONField(default=dict)  # how many targets have each result
    next_stride_at = models.FloatField(null=True, db_index=True)  # null once none is pending

    def __str__(self) -> str:
        return f"{self.operator}: {self.deed}"

    @property
    def size(self) -> int:
        return int(sum(self.results.values()))

    @property
    def handled(self) -> int:
        return self.size - int(self.results.get(Target.Result.PENDING, 0))


class Target(models.Model):
    class Result(models.TextChoices):
        PENDING = "pending", _("Waiting its turn")
        QUEUED = "queued", _("Queued")
        WILL_BE_DROPPED = "will_be_dropped", _("Aged out, left parked")
        NOT_PARKED = "not_parked", _("No longer parked")
        CANCELLED = "cancelled", _("Cancelled, left as it was")
        UNREADABLE = "unreadable", _("Could not be read")
        REVEALED = "revealed", _("Revealed")

    entry = models.ForeignKey(AuditEntry, models.CASCADE, related_name="targets")
    event_id = models.TextField(db_index=True)
    number = models.IntegerField()
    name = models.TextField()
    action = models.TextField()
    result = models.TextField(choices=Result, default=Result.PENDING)

    class Meta:
        indexes = [
            models.Index(fields=["entry", "id"], condition=Q(result="pending"), name="pending")
        ]

    def __str__(self) -> str:
        return f"{self.action} {self.event_id}"


class Preview(models.Model):
    """The letters that an operator was shown. Confirming it acts on these and no others."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    at = models.DateTimeField(auto_now_add=True)
    items = models.JSONField()
    entry = models.OneToOneField(AuditEntry, models.CASCADE, null=True)

    def __str__(self) -> str:
        return str(self.id)
