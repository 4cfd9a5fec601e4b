import json
import re
from contextlib import suppress
from pathlib import Path

import urllib3

from tests.harness import StackTest, text_of, translations


class WebhookTest(StackTest):
    def post(self, body, signature=None, **headers):
        headers["X-Line-Signature"] = (
            self.simulator.webhooks.sign(body) if signature is None else signature
        )
        headers["Connection"] = "close"  # gunicorn drops it anyway after a body that was not read
        return urllib3.request("POST", f"{self.stack.url}/webhook", body=body, headers=headers)

    def test_the_verify_button_gets_200_under_any_host_name(self):
        self.assertEqual(self.post(b'{"events":[]}', Host="tunnel.example").status, 200)

    def test_an_unsigned_delivery_is_refused_and_not_translated(self):
        body = json.dumps({"events": [self.write()]}).encode()

        for signature in ("", "é", self.simulator.webhooks.sign(body + b" ")):
            self.assertEqual(self.post(body, signature).status, 403)
        self.assert_nothing_more_is_posted()

    def test_a_body_that_is_no_delivery_gets_400(self):
        for body in (b"", b"[]", b"{", b'{"events":null}', b"\xff", b"[" * 100_000):
            with self.subTest(body[:20]):
                self.assertEqual(self.post(body).status, 400)

    def test_odd_events_do_not_cost_their_neighbours(self):
        odd = [None, 7, [], {}, {"type": "new"}, {"type": "message", "message": 1, "source": []}]
        first, last = self.write("first"), self.write("last")

        self.assertEqual(
            self.post(json.dumps({"events": [first, *odd, last]}).encode()).status, 200
        )
        self.assert_posted(first, last)

    def test_a_message_with_only_a_chat_and_text_is_translated_once(self):
        bare = {
            "type": "message",
            "source": {"groupId": self.chat.id},
            "message": {"text": "Hello"},
        }
        self.deliver(bare)
        self.deliver(bare, is_redelivery=True)

        self.assert_nothing_more_is_posted(bare)

    def test_an_unusable_timestamp_counts_as_none(self):
        events = [self.write() for _ in range(6)]
        for event, timestamp in zip(
            events, ["1", True, -5, 1e300, 10**400, float("nan")], strict=True
        ):
            event["timestamp"] = timestamp
        self.deliver(*events)

        self.assert_posted(*events)

    def test_lone_surrogates_and_nul_are_replaced(self):
        event = self.say("a\ud83d\0b")

        self.assertEqual(
            self.posts(1)[0].text, translations(event)[0].replace("\ud83d\0", "\ufffd\ufffd")
        )

    def test_standby_stickers_and_other_events_are_skipped(self):
        standby, sticker, join = self.write() | {"mode": "standby"}, self.write(), self.write()
        sticker["message"] |= {"type": "sticker"}
        join |= {"type": "memberJoined"}
        self.deliver(standby, sticker, join)

        self.assertEqual(self.ending(standby), ("skipped", "standby"))
        self.assertEqual(self.ending(sticker), ("skipped", "not_text"))
        self.assertEqual(self.ending(join), ("skipped", "not_text"))
        self.assert_nothing_more_is_posted()

    def test_a_store_that_is_down_gets_503_and_the_redelivery_is_translated(self):
        event = self.write()
        with self.store_down():
            self.assertEqual(self.simulator.deliver(event), 503)
            ready = urllib3.request("GET", f"{self.stack.url}/readyz")
            self.assertEqual((ready.status, ready.json()), (503, {"store": "down", "redis": "ok"}))
        self.deliver(event, is_redelivery=True)

        self.assert_posted(event)

    def test_every_line_about_a_message_names_it(self):
        logged = len(self.stack.log.read_text())
        events = [self.write("unlucky"), self.write("unlucky")]
        with self.store_down():
            self.assertEqual(self.simulator.deliver(*events), 503)
        self.model.faults.add("unlucky", status=500)
        self.deliver(*events)

        for event in events:
            self.assertEqual(self.ending(event), ("parked", "model_unavailable"))
            pattern = rf" ([\w.]+) run={event['webhookEventId']}\.1(?: \w+=(?:\w+|['\"].*))*\n"
            names = set(re.findall(pattern, self.stack.log.read_text()[logged:]))
            self.assertLessEqual({"ingest.store_failed", "run.retrying", "run.parked"}, names)

    def test_chat_text_rests_nowhere_in_the_clear(self):
        parked = self.park(self.write("marzipan"))
        self.say_slowly("marzipan")
        self.wait_until_held(held := self.say("marzipan"))
        self.wait(lambda: self.manage("deadletters", "--json"), "the view")
        self.redis.config_set("rdbcompression", "no")
        self.redis.save()

        everything = b""
        for path in filter(Path.is_file, self.stack.folder.rglob("*")):
            with suppress(FileNotFoundError):  # the draft of a write under way
                everything += path.read_bytes()
        for event in (parked, held):
            self.assertIn(event["webhookEventId"].encode(), everything)
            self.assertNotIn(text_of(event).encode(), everything)
