"""Reasons and verdicts in plain words."""

from typing import NamedTuple

from thaipo.failures import Cause
from thaipo.pipeline.requeue import Verdict


class Explanation(NamedTuple):
    what: str
    remedy: str = ""


REASONS = {
    Cause.MODEL_TIMEOUT: Explanation(
        "The model did not answer in time", "Check the endpoint, or raise THAIPO_MODEL_TIMEOUT."
    ),
    Cause.MODEL_UNAVAILABLE: Explanation(
        "The model could not be reached", "Check OPENAI_BASE_URL and the provider's status."
    ),
    Cause.MODEL_KEY_REFUSED: Explanation(
        "The model refused the key", "Check OPENAI_API_KEY and the account's credit."
    ),
    Cause.MODEL_REJECTED: Explanation(
        "The model rejected the request", "Check THAIPO_MODEL and OPENAI_BASE_URL."
    ),
    Cause.MODEL_REFUSED: Explanation(
        "The model would not translate it", "The same model is likely to refuse again."
    ),
    Cause.ANSWER_EMPTY: Explanation("The model's answer was empty", "Try again, or another model."),
    Cause.ANSWER_CUT_OFF: Explanation(
        "The model's answer was cut off", "Raise the endpoint's limit on output."
    ),
    Cause.ANSWER_TOO_LONG: Explanation(
        "The answer was longer than five bubbles", "The model may have been repeating itself."
    ),
    Cause.LINE_UNAVAILABLE: Explanation("LINE could not be reached", "Check LINE's status."),
    Cause.LINE_TOKEN_REFUSED: Explanation(
        "LINE refused the access token", "Check LINE_CHANNEL_ACCESS_TOKEN."
    ),
    Cause.LINE_REJECTED: Explanation("LINE rejected the post", "The bot may have left the chat."),
    Cause.QUOTA_SPENT: Explanation(
        "The month's push quota is spent", "A requeue needs a push, so raise the quota first."
    ),
    Cause.ENTRY_UNREADABLE: Explanation(
        "Its log entry cannot be read", "Restore the entry from a backup, or discard it."
    ),
    Cause.INTERRUPTED: Explanation(
        "A worker stopped during its last attempt", "Look for crashes in the worker's log."
    ),
    Cause.INTERNAL_ERROR: Explanation(
        "ThaiPo hit an error of its own", "The worker's log has the trace, under run.crashed."
    ),
    "arrived_late": Explanation("Already too old when it arrived"),
    "aged_here": Explanation("Grew too old while it waited here"),
    "reply": Explanation("By free reply"),
    "push": Explanation("By push, which spends quota"),
    "operator": Explanation("By an operator"),
    "standby": Explanation("The channel was on standby"),
    "not_text": Explanation("Not a text message"),
    "no_chat": Explanation("It names no chat"),
    "no_words": Explanation("It has no words to translate"),
}

VERDICTS = {
    Verdict.WILL_POST: "a requeue will post it",
    Verdict.WILL_BE_DROPPED: "too old: a requeue would only drop it",
    Verdict.NOT_PARKED: "not a dead letter, so there is nothing to requeue",
    Verdict.UNKNOWN: "no such event",
}


def explain(reason: str) -> Explanation:
    return REASONS.get(reason, Explanation(reason))


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"
