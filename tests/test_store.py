from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import msgspec
from django.test import SimpleTestCase

from thaipo import store
from thaipo.settings import DATA_DIR


class Note(msgspec.Struct):
    text: str


class Secret(store.Private):
    text: str


NOTES = store.ObjectType("note", Note)
SECRETS = store.ObjectType("secret", Secret)
LISTS = [store.EdgeType("flat", Note), store.EdgeType("bucketed", Note, buckets=(1, 3))]


class StoreTest(SimpleTestCase):
    def setUp(self):
        store.verify_or_exit()
        self.enterContext(store.acting_as(store.Role.OWNER))
        self.owner = (uuid4().hex,)

    def file_of(self, type_name):
        [path] = DATA_DIR.glob(f"store/*/{self.owner[0]}.{type_name}")
        return path

    def test_an_object_is_put_replaced_and_deleted(self):
        self.assertIsNone(NOTES.get(self.owner))
        NOTES.put(self.owner, Note("one"))
        NOTES.put(self.owner, Note("สอง"))
        self.assertEqual(NOTES.get(self.owner), Note("สอง"))

        NOTES.delete(self.owner)
        NOTES.delete(self.owner)
        self.assertIsNone(NOTES.get(self.owner))

    def test_racing_writers_all_learn_the_one_winner(self):
        secrets = [Secret(self.owner[0], str(n)) for n in range(16)]
        with ThreadPoolExecutor(16) as pool:
            put = store.acting_as(store.Role.OWNER)(SECRETS.put_if_absent)
            winners = list(pool.map(put, [self.owner] * 16, secrets))

        self.assertEqual(winners, [SECRETS.get(self.owner)] * 16)
        self.assertIn(winners[0], secrets)

    def test_edges_are_write_once_and_come_in_bounded_ordered_pages(self):
        positions = [f"{n:04d}" for n in range(0, 3000, 37)]
        for edges in LISTS:
            with self.subTest(edges.name):
                for position in reversed(positions):
                    edges.append(self.owner, position, Note(position))
                edges.append((self.owner[0] + "0",), "0001", Note("another owner's"))
                self.assertEqual(edges.append(self.owner, "0037", Note("again")), Note("0037"))

                self.assertEqual(edges.page(self.owner), (positions, False))
                self.assertEqual(
                    edges.page(self.owner, "0962", 3), (["0999", "1036", "1073"], True)
                )
                self.assertEqual(edges.page(self.owner, "2950"), (["2960", "2997"], False))
                edges.delete(self.owner, "2960")
                self.assertEqual(edges.page(self.owner, "2950").positions, ["2997"])

    def test_a_private_value_is_encrypted(self):
        SECRETS.put(self.owner, secret := Secret("chat", "marzipan"))

        self.assertNotIn(b"marzipan", self.file_of("secret").read_bytes())
        self.assertEqual(SECRETS.get(self.owner), secret)

    def test_damage_and_later_formats_are_unreadable_not_absent(self):
        SECRETS.put(self.owner, Secret("chat", "text"))
        good = self.file_of("secret").read_bytes()
        later, tampered = good.replace(b'"format":1', b'"format":2'), good[:-14] + b"A" * 12 + b'"}'

        for data in (b"", b"\xff", good[:-9], later, tampered, good.replace(b'"chat",', b'"a/b",')):
            self.file_of("secret").write_bytes(data)
            with self.subTest(data), self.assertRaises(store.Unreadable):
                SECRETS.get(self.owner)

    def test_a_long_value_is_compressed_and_one_past_the_limit_is_refused(self):
        for kind, value in [(NOTES, Note("ก" * 50_000)), (SECRETS, Secret("chat", "ก" * 50_000))]:
            kind.put(self.owner, value)
            self.assertLess(self.file_of(kind.name).stat().st_size, 1000)
            self.assertEqual(kind.get(self.owner), value)
        self.assertRaises(ValueError, NOTES.put, self.owner, Note("x" * 8 * 2**20))

    def test_what_is_erased_or_forgotten_is_told_apart_from_a_lost_key(self):
        edges, [chat] = LISTS[0], self.owner
        edges.append(self.owner, "1", Note("text"))
        edges.erase(self.owner, "1")
        self.assertRaises(store.Erased, edges.get, self.owner, "1")
        self.assertEqual(edges.page(self.owner).positions, ["1"])

        SECRETS.put(self.owner, Secret(chat, "text"))
        first = store.renew_key(chat)
        later = store.encode(Secret(chat, "later"))
        second = store.renew_key(chat)
        self.assertEqual(SECRETS.get(self.owner).text, "text")
        store.destroy_keys(chat, before=first)
        self.assertRaises(store.Erased, SECRETS.get, self.owner)
        SECRETS.put(self.owner, store.decode(later, Secret))
        store.destroy_keys(chat, before=second)
        self.assertRaises(store.Erased, store.decode, later, Secret)
        self.assertEqual(SECRETS.get(self.owner).text, "later")

        next(DATA_DIR.glob(f"store/keys/*/{chat}.key")).unlink()
        with self.assertRaisesRegex(store.Unreadable, "key is missing"):
            SECRETS.get(self.owner)

    def test_an_id_must_be_made_safe_first(self):
        for outside in ("", "..", "a/b", "a.b", "a+b", "\0", "\ud800", "x" * 49, "a\n"):
            with self.subTest(ascii(outside)):
                with self.assertRaises(ValueError):
                    NOTES.get((outside,))
                self.assertRegex(store.safe_id(outside), r"^_[0-9a-f]{32}$")
