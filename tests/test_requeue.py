import time

from tests.harness import PASSWORD, StackTest, Visitor, text_of

DAY = 86400

DIE_BEFORE_THE_CLAIM = """
from unittest.mock import patch
from consoles import actions
with patch("thaipo.pipeline.requeue._stake", side_effect=SystemExit):
    actions.requeue([{!r}], "operator", deliver_late=False, dry_run=False)
"""


class RequeueTest(StackTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.stack.add_operator("operator", PASSWORD)

    def preview(self, event):
        visitor, event_id = Visitor(self.stack.url).log_in(), event["webhookEventId"]
        self.wait(lambda: event_id in visitor.open("/console/"), "the letter to be listed")
        visitor.open(f"/console/messages/{event_id}/")
        return visitor

    def wait_for_page(self, visitor, text):
        self.wait(lambda: text in visitor.open(visitor.path), f"the page to say {text!r}")

    def test_a_three_day_old_dead_letter_is_not_requeued_by_page_or_command(self):
        self.restart("worker", THAIPO_STALE_AFTER=str(4 * DAY))
        event = self.park(ago=3 * DAY)
        self.restart("worker")
        event_id, operator = event["webhookEventId"], self.preview(event)

        self.assertIn("A requeue would only drop it It is 3 days old", operator.text)
        self.assertNotIn("Confirm requeue", operator.text)
        self.assertIn("Nothing was done", operator.submit(action="requeue"))
        self.assertEqual(operator.status, 409)
        self.assertIn("A requeue would drop it", operator.open("/console/"))

        dropped = [{"event_id": event_id, "verdict": "will_be_dropped", "queued": False}]
        self.assertEqual(self.manage("requeue", event_id, "--dry-run", "--json", status=1), dropped)
        self.assertEqual(self.manage("requeue", event_id, "--json", status=1), dropped)
        self.assertIn("a requeue would only drop it", self.manage("requeue", event_id, status=1))
        self.assert_nothing_more_is_posted()
        status = self.status(posted=1)
        self.assertEqual((status["dead_letters"], status["stale_drops"]), (1, 0))

        operator = self.preview(event)
        operator.submit(action="deliver_late")
        self.wait_for_page(operator, "Run 2: posted")
        self.assertRegex(self.posts(2)[1].text, r"^\[Speaker A · \d+ \w+ \d\d:\d\d\]\n")

    def test_the_page_reads_queued_until_the_marker_says_more(self):
        operator = self.preview(event := self.park())
        self.assertIn("A requeue will post it", operator.text)
        stall = self.model.faults.add(text_of(event), delay=60)

        self.assertIn("Run 2: queued", operator.submit(action="requeue"))
        self.assertNotIn("Posted", operator.text)
        stall.lift()
        self.wait_for_page(operator, "Run 2: posted")
        self.assert_posted(event)
        self.assertEqual(self.chat.posts[0].quoting.text, text_of(event))
        self.assertNotIn(event["webhookEventId"], operator.open("/console/"))

    def test_a_requeue_that_fails_again_says_so_and_can_be_requeued_again(self):
        operator = self.preview(event := self.park())
        self.model.faults.add(text_of(event), status=401, times=1)
        operator.submit(action="requeue")
        self.wait_for_page(operator, "parked again")
        self.assertIn("The model refused the key", operator.text)

        operator.submit(action="requeue")
        self.assert_posted(event)

    def test_two_operators_on_one_letter_make_one_run(self):
        event = self.park()
        first, second = self.preview(event), self.preview(event)
        first.submit(action="discard")

        self.assertIn("someone else acted", second.submit(action="requeue"))
        self.assertEqual(self.ending(event, run=2), ("discarded", "operator"))
        self.assert_nothing_more_is_posted()

    def test_the_verdict_is_checked_again_at_the_confirmation(self):
        operator = Visitor(self.stack.url).log_in()
        event = self.park(ago=0.95 * 3600 - 4)
        operator.path = f"/console/messages/{event['webhookEventId']}/"
        self.wait_for_page(operator, "A requeue will post it")
        self.wait(lambda: time.time() > event["timestamp"] / 1000 + 0.95 * 3600, "it to age out")

        self.assertIn("Nothing was done", operator.submit(action="requeue"))
        self.assertIn("A requeue would only drop it", operator.text)

    def test_the_command_requeues_only_what_will_post_and_keeps_the_chats_order(self):
        first, second, posted = self.park(), self.park(), self.say()
        self.status(dead_letters=2, posted=1)
        ids = [event["webhookEventId"] for event in (second, first, posted)]
        self.assertIn("will post", self.manage("requeue", *ids[:2], "--dry-run"))
        self.assertEqual(self.calls(first), 1)

        self.model.faults.add(text_of(first), delay=0.3)
        results = self.manage("requeue", *ids, "no/such", "--json", status=1)
        self.assertEqual(
            [(result["event_id"], result["verdict"]) for result in results],
            list(
                zip(
                    [*ids, "no/such"],
                    ["will_post", "will_post", "not_parked", "unknown"],
                    strict=True,
                )
            ),
        )
        self.assert_posted(posted, first, second)

    def test_a_requeue_runs_although_the_operators_process_died_before_claiming_it(self):
        event = self.park()
        self.status(dead_letters=1)
        self.manage("shell", "-c", DIE_BEFORE_THE_CLAIM.format(event["webhookEventId"]))

        self.assert_posted(event)
        self.status(dead_letters=0, posted=1)


class AccessTest(StackTest):
    variables = {"THAIPO_METRICS_TOKEN": "scraper"}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.stack.add_operator("operator", PASSWORD)

    def setUp(self):
        super().setUp()
        self.visitor = Visitor(self.stack.url)

    def test_every_page_needs_a_login(self):
        for path in ("/", "/console", "/console/", "/console/stale/", "/console/messages/ID/"):
            self.visitor.open(path)
            self.assertTrue(self.visitor.path.startswith("/console/login/"), path)

    def test_a_wrong_password_is_refused(self):
        self.assertIn("do not match", self.visitor.log_in(password="demo").text)

    def test_an_action_needs_the_forms_csrf_token(self):
        event = self.park()
        self.status(dead_letters=1)
        self.visitor.log_in().open(
            f"/console/messages/{event['webhookEventId']}/", {"action": "discard", "run": 1}
        )

        self.assertEqual(self.visitor.status, 403)

    def test_a_poll_whose_login_has_expired_reloads_its_page(self):
        self.visitor.open("/console/", **{"HX-Request": "true"})

        self.assertEqual(self.visitor.headers["HX-Refresh"], "true")

    def test_the_stale_drop_count_is_on_the_first_page_and_links_to_its_rows(self):
        event = self.say(ago=7200)
        self.visitor.log_in()

        self.wait(lambda: "1 stale drop " in self.visitor.open("/console/"), "the count")
        self.assertIn(event["webhookEventId"], self.visitor.open("/console/stale/"))

    def test_metrics_are_closed_to_strangers(self):
        for token, status in (("", 403), ("wrong", 403), ("scraper", 200)):
            self.visitor.open("/metrics", Authorization=f"Bearer {token}")
            self.assertEqual(self.visitor.status, status)
        self.assertIn("thaipo_stale_drops_total", self.visitor.text)

    def test_no_admin_demo_or_debug_page_is_served(self):
        self.visitor.log_in()
        for path in ("/admin/", "/django-rq/", "/say", "/transcript", "/static/chat.css"):
            self.assertNotIn("DEBUG", self.visitor.open(path))
            self.assertEqual(self.visitor.status, 404)
