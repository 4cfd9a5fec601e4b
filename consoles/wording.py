"""Outcomes, reasons and verdicts in plain words."""

from typing import TYPE_CHECKING, NamedTuple

from django.utils.translation import gettext_lazy as _

from thaipo.failures import Cause
from thaipo.pipeline.markers import Outcome
from thaipo.pipeline.requeue import Verdict

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise


class Explanation(NamedTuple):
    what: "StrOrPromise"
    remedy: "StrOrPromise" = ""


CAUSES = {
    Cause.MODEL_TIMEOUT: Explanation(
        _("The model did not answer in time"),
        _("Check the endpoint, or raise THAIPO_MODEL_TIMEOUT."),
    ),
    Cause.MODEL_UNAVAILABLE: Explanation(
        _("The model could not be reached"), _("Check OPENAI_BASE_URL and the provider's status.")
    ),
    Cause.MODEL_KEY_REFUSED: Explanation(
        _("The model refused the key"), _("Check OPENAI_API_KEY and the account's credit.")
    ),
    Cause.MODEL_REJECTED: Explanation(
        _("The model rejected the request"), _("Read the error code, and check THAIPO_MODEL.")
    ),
    Cause.MODEL_REFUSED: Explanation(
        _("The model would not translate it"), _("The same model is likely to refuse again.")
    ),
    Cause.ANSWER_EMPTY: Explanation(
        _("The model's answer was empty"), _("Try again, or another model.")
    ),
    Cause.ANSWER_CUT_OFF: Explanation(
        _("The model's answer was cut off"), _("Raise the endpoint's limit on output.")
    ),
    Cause.ANSWER_TOO_LONG: Explanation(
        _("The answer was longer than five bubbles"), _("The model may have been repeating itself.")
    ),
    Cause.LINE_UNAVAILABLE: Explanation(_("LINE could not be reached"), _("Check LINE's status.")),
    Cause.LINE_TOKEN_REFUSED: Explanation(
        _("LINE refused the access token"), _("Check LINE_CHANNEL_ACCESS_TOKEN.")
    ),
    Cause.LINE_REJECTED: Explanation(
        _("LINE rejected the post"), _("The bot may have left the chat.")
    ),
    Cause.QUOTA_SPENT: Explanation(
        _("The month's push quota is spent"), _("A requeue needs a push, so raise the quota first.")
    ),
    Cause.ENTRY_UNREADABLE: Explanation(
        _("Its log entry cannot be read"), _("Restore the entry from a backup, or discard it.")
    ),
    Cause.MARKER_UNREADABLE: Explanation(
        _("The record of its ending cannot be read"),
        _("It may have been posted: check the chat first."),
    ),
    Cause.INTERRUPTED: Explanation(
        _("A worker stopped during its last attempt"), _("Look for crashes in the worker's log.")
    ),
    Cause.INTERNAL_ERROR: Explanation(
        _("ThaiPo hit an error of its own"), _("The worker's log has the trace, under run.crashed.")
    ),
}
LATENESS = {
    "arrived_late": Explanation(_("Already too old when it arrived")),
    "aged_here": Explanation(_("Grew too old while it waited here")),
}
REASONS: dict[str, Explanation] = {
    **{cause.value: words for cause, words in CAUSES.items()},
    **LATENESS,
    "reply": Explanation(_("By free reply")),
    "push": Explanation(_("By push, which spends quota")),
    "operator": Explanation(_("By an operator")),
    "standby": Explanation(_("The channel was on standby")),
    "not_text": Explanation(_("Not a text message")),
    "no_chat": Explanation(_("It names no chat")),
    "no_words": Explanation(_("It has no words to translate")),
}

OUTCOMES = {
    Outcome.POSTED: _("Posted"),
    Outcome.SKIPPED: _("Skipped"),
    Outcome.STALE: _("Dropped as stale"),
    Outcome.PARKED: _("Parked"),
    Outcome.DISCARDED: _("Discarded"),
    "unsettled": _("Under way"),
}
STATES = {
    "queued": _("Queued"),
    "paused": _("Paused"),
    "working": _("Translating"),
    "retrying": _("Waiting to retry"),
    "held": _("Held"),
    "posting": _("Posting"),
}
KINDS = {"message": _("Message"), "command": _("Command")}

# For the command line.
VERDICTS: dict[str, str] = {
    Verdict.WILL_POST: "a requeue will post it",
    Verdict.WILL_BE_DROPPED: "too old: a requeue would only drop it",
    Verdict.NOT_PARKED: "not a dead letter",
    Verdict.UNKNOWN: "no such event",
}


def explain(reason: str) -> Explanation:
    return REASONS.get(reason, Explanation(reason))
