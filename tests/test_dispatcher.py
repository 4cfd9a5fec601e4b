import json

from aiohttp import web
from django.test import tag

from tests.harness import StackTest
from thaipo.simulator.faults import Faults


class CursorTest(StackTest):
    variables = {"THAIPO_SWEEP_OVERLAP": "0.1"}

    def cursor(self):
        path = self.stack.folder / "store/cursor"
        return json.loads(path.read_text())["value"]["at"] if path.exists() else 0

    def test_the_cursor_waits_at_an_event_without_a_marker(self):
        event, stall = self.say_slowly()
        [entry] = self.stack.folder.glob(f"store/log/**/*{event['webhookEventId']}*")
        logged_at = int(entry.name[:16]) / 1e6
        self.wait(lambda: self.cursor() > logged_at - 0.1, "the cursor to reach the event")
        resting = self.cursor()

        self.redis.flushall()
        self.wait(lambda: stall.hits == 2, "a sweep to find the event")
        self.assertLessEqual(resting, logged_at)
        self.assertLessEqual(self.cursor(), logged_at)

        stall.lift()
        self.wait(lambda: self.cursor() > logged_at, "the cursor to move on")
        self.assert_nothing_more_is_posted(event)


@tag("slow")
class AlertTest(StackTest):
    def test_a_burst_of_stale_drops_pages_and_a_failed_delivery_is_retried(self):
        async def accept(request):
            return web.Response()

        pager = Faults()
        pager.add(status=500, times=1)
        app = web.Application(middlewares=[pager.middleware])
        app.add_routes([web.post("/", accept)])
        url = self.simulator.serve(app).replace("http", "json")

        self.deliver(*(self.write(ago=7200) for _ in range(5)))
        self.status(stale_drops=5)
        self.restart("dispatcher", THAIPO_ALERT_URLS=url)

        self.wait(lambda: [r.status for r in pager.requests] == [500, 200], "the second try")
        self.assertRegex(pager.requests[1].body["message"], "^5 dropped .* /console/stale/$")
