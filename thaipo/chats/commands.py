"""Slash commands. Other text that starts with a slash is translated like any message."""

ANSWERS = {
    "/help": (
        "I translate every message here between Thai and English, in the order it was said.\n"
        "บอทนี้แปลทุกข้อความในแชทระหว่างภาษาไทยกับภาษาอังกฤษ ตามลำดับที่ส่ง"
    ),
}


def answer(text: str) -> str | None:
    """What the bot says to a command, or None if the text is not one."""
    return ANSWERS.get(text.strip().lower())
