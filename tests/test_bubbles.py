from django.test import SimpleTestCase
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from thaipo.line import bubbles
from thaipo.simulator.line import utf16_length
from thaipo.translation.prompt import has_words

CHARACTERS = ["a", "น้", "😀", "👩‍👩‍👧", "word "]


class BubblesTest(SimpleTestCase):
    @seed(1)
    @settings(max_examples=40, deadline=None, database=None)
    @given(st.lists(st.tuples(st.sampled_from(CHARACTERS), st.integers(1, 3000)), max_size=4))
    def test_bubbles_fit_and_keep_every_character_whole(self, stretches):
        text = "".join(character * times for character, times in stretches) + "."
        parts = bubbles.split(text)

        self.assertEqual("".join(parts), text)
        for part in parts:
            self.assertLessEqual(utf16_length(part), 5000)
            self.assertTrue(part.startswith((*CHARACTERS, ".")), ascii(part[:9]))

    def test_text_without_words_is_not_translated(self):
        for text in ("👍🏽", "ℹ️", "555", "?!", "https://example.com/a?b=c", " "):
            self.assertFalse(has_words(text, line_emoji=0), text)
        for text in ("k", "ดี", "see https://example.com", "https://example.comดูสิ", "(really)"):
            self.assertTrue(has_words(text, line_emoji=0), text)
        self.assertFalse(has_words("(love)()", line_emoji=2))
        self.assertTrue(has_words("(love) (call me when you land)", line_emoji=1))
