"""What the model has cost, by day, by model and by chat."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Self

from django.db.models import QuerySet

from consoles.models import Price, Spend


@dataclass
class Bill:
    calls: int = 0
    estimated_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0
    unpriced_calls: int = 0  # the cost leaves these out

    def add(self, spend: Spend, priced: Container[str]) -> Self:
        self.calls += spend.calls
        self.estimated_calls += spend.estimated_calls
        self.input_tokens += spend.input_tokens
        self.output_tokens += spend.output_tokens
        self.cost += spend.cost
        self.unpriced_calls += spend.calls * (spend.model not in priced)
        return self


def bills(spend: Iterable[Spend], by: str) -> dict[str, Bill]:
    priced = set(Price.objects.values_list("model", flat=True))
    found = defaultdict[str, Bill](Bill)
    for row in spend:
        found[getattr(row, by, "")].add(row, priced)
    return dict(found)


def total(spend: Iterable[Spend]) -> Bill:
    return bills(spend, by="").get("", Bill())


def days_of(month: str) -> QuerySet[Spend]:
    days = Spend.objects.filter(chat="", period__range=(f"{month}-01", f"{month}-31"))
    return days.order_by("-period")


def chats_in(month: str) -> QuerySet[Spend]:
    """A row for each chat and model, the dearest first."""
    return Spend.objects.filter(period=month).order_by("-cost", "-calls")
