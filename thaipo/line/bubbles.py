"""Fitting text into LINE's bubbles."""

import regex

BUBBLE_UNITS = 5000
BUBBLES_PER_REQUEST = 5


def split(text: str) -> list[str]:
    """Cuts at the last space that fits or, failing that, between two whole characters."""
    bubbles = []
    while len(units := text.encode("utf-16-le")) > 2 * BUBBLE_UNITS:
        head = units[: 2 * BUBBLE_UNITS].decode("utf-16-le", errors="ignore")
        space = regex.search(r"(?r)\s", head, pos=len(head) // 2)
        last_character = regex.findall(r"\X", head)[-1]
        cut = space.end() if space else (len(head) - len(last_character) or len(head))
        bubbles.append(text[:cut])
        text = text[cut:]
    return [bubble for bubble in [*bubbles, text] if bubble.strip()]
