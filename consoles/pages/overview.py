import time

from django.http import HttpRequest, HttpResponse

from consoles import costs
from consoles.charts import RANGES, Charts
from consoles.health import Health
from consoles.models import Spend
from consoles.pages.frame import reading, show
from consoles.problems import problems
from thaipo.settings import config


@reading
def overview(request: HttpRequest) -> HttpResponse:
    chosen = request.GET.get("range", "")
    chosen = chosen if chosen in RANGES else "24h"
    health = Health()
    return show(
        request,
        "overview",
        "overview",
        health,
        problems=list(problems(health)),
        has_destination=bool(config.alert_urls),
        charts=Charts(chosen),
        ranges={name: label for name, (label, *_) in RANGES.items()},
        range=chosen,
        range_label=RANGES[chosen][0],
        today=costs.total(Spend.objects.filter(chat="", period=config.day_of(time.time()))),
    )
