"""What ThaiPo's own HTTP requests must keep that an SDK would have given them."""

import errno
import ssl
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from django.test import SimpleTestCase, tag
from linebot.v3.messaging import PushMessageRequest, ReplyMessageRequest

from tests.harness import StackTest
from thaipo.failures import Passing
from thaipo.line import client
from thaipo.simulator.stack import simulated_stack


@tag("slow")
class LineFormatTest(StackTest):
    def test_posts_are_as_lines_sdk_would_send_them(self):
        self.assert_posted(first := self.say())
        self.assert_posted(first, self.say("out of place", ago=21 * 60))
        bodies = {
            request.path.rpartition("/")[2]: request.body for request in self.line.faults.requests
        }

        self.assertEqual(
            bodies["push"]["messages"][0].keys(), {"type", "text", "sender", "quoteToken"}
        )
        for route, schema in (("reply", ReplyMessageRequest), ("push", PushMessageRequest)):
            by_the_sdk = schema.from_dict(bodies[route]).to_dict()
            self.assertEqual(by_the_sdk, bodies[route] | {"notificationDisabled": False})

    def test_a_look_up_whose_connection_always_drops_is_not_sent_over_and_over(self):
        dropped = self.line.faults.add(self.chat.members["Speaker A"], lose_answer=True)

        self.assert_posted(self.say())
        self.assertEqual(dropped.hits, 2)


class ConnectingTest(SimpleTestCase):
    def test_a_post_that_could_not_connect_is_not_in_doubt(self):
        for number in (errno.ECONNREFUSED, errno.ENETUNREACH, errno.EMFILE):
            failing = patch("gevent.socket.socket.connect", side_effect=OSError(number, ""))
            with self.subTest(number), failing, self.assertRaises(Passing) as raised:
                client.reply("token", client.Post(["text"]))
            self.assertNotIsInstance(raised.exception, client.InDoubt)


@tag("slow")
class TlsTest(SimpleTestCase):
    def test_the_key_goes_only_to_a_trusted_certificate_for_the_right_name(self):
        pem = str(Path(self.enterContext(TemporaryDirectory())) / "server.pem")
        name = ["-subj", "/CN=model", "-addext", "subjectAltName=IP:127.0.0.1"]
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *name]
        subprocess.run([*make, "-keyout", pem, "-out", pem], check=True, capture_output=True)
        (context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(pem)
        stack = self.enterContext(simulated_stack())
        url = stack.simulator.serve(stack.simulator.model.app, context) + "/v1"

        def translate(url, **variables):
            return stack.command("translate", "Good night " * 9, OPENAI_BASE_URL=url, **variables)

        misnamed = url.replace("127.0.0.1", "localhost")
        for refused in (translate(url), translate(misnamed, SSL_CERT_FILE=pem)):
            self.assertIn("SSLCertVerificationError", refused.stderr)
        self.assertEqual(stack.simulator.model.faults.requests, [])
        self.assertIn("[simulated] Good night", translate(url, SSL_CERT_FILE=pem).stdout)
