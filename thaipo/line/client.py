"""Calls to LINE's Messaging API, and what their answers mean."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import Any

import gevent
import msgspec
import urllib3.exceptions
from cachetools import TTLCache, cached
from linebot.v3 import messaging

from thaipo.failures import Cause, Failure, Passing, Permanent
from thaipo.settings import config

TIMEOUT = 5


class Post(msgspec.Struct, frozen=True):
    bubbles: list[str]
    quote_token: str = ""


class _Facts(msgspec.Struct, rename="camel"):
    """Each look-up fills in one of these."""

    display_name: str = ""
    group_name: str = ""
    count: int | None = None
    value: int | None = None
    total_usage: int = 0


class InDoubt(Passing):
    """No clear answer came, so LINE may have accepted the request."""


class InvalidReplyToken(Exception):
    """Used or expired: LINE does not say which."""


class BadRequest(Permanent):
    """Something in the request was refused, perhaps only its quote."""


class AlreadyAccepted(Exception):
    """An earlier push had the same retry key."""


def reply(token: str, post: Post) -> None:
    request = messaging.ReplyMessageRequest(reply_token=token, messages=_messages(post))
    _call(_api().reply_message_with_http_info, request)


def push(chat: str, post: Post, retry_key: str) -> None:
    request = messaging.PushMessageRequest(to=chat, messages=_messages(post))
    _call(_api().push_message_with_http_info, request, x_line_retry_key=retry_key)


def display_name(chat: str, user: str) -> str:
    """Empty if LINE will not say. Only the member endpoints know people who are not friends."""
    if not user:
        return ""
    with suppress(Failure):
        if chat == user:
            return _look_up(_api().get_profile_with_http_info, user).display_name
        if chat.startswith("R"):
            return _look_up(_api().get_room_member_profile_with_http_info, chat, user).display_name
        return _look_up(_api().get_group_member_profile_with_http_info, chat, user).display_name
    return ""


def group_name(chat: str) -> str:
    is_group = chat.startswith("C")
    return _look_up(_api().get_group_summary_with_http_info, chat).group_name if is_group else ""


def member_count(chat: str) -> int | None:
    """What one push to the chat costs in quota."""
    if chat.startswith("C"):
        return _look_up(_api().get_group_member_count_with_http_info, chat).count
    if chat.startswith("R"):
        return _look_up(_api().get_room_member_count_with_http_info, chat).count
    return 1


def quota() -> tuple[int | None, int]:
    """The month's limit, if there is one, and how much has been used."""
    limit = _look_up(_api().get_message_quota_with_http_info).value
    return limit, _look_up(_api().get_message_quota_consumption_with_http_info).total_usage


@cached(TTLCache(1, ttl=2), lock=Lock())
def quota_is_spent() -> bool:
    """True only if LINE says so."""
    with suppress(Failure):
        limit, used = quota()
        return limit is not None and used >= limit
    return False


@cache
def _api() -> Any:
    settings = messaging.Configuration(
        host=config.line_api_url, access_token=config.line_channel_access_token
    )
    settings.retries = False
    settings.connection_pool_maxsize = config.concurrency
    return messaging.MessagingApi(messaging.ApiClient(settings))


def _messages(post: Post) -> list[Any]:
    first, *rest = post.bubbles
    quoting = messaging.TextMessage(text=first, quote_token=post.quote_token or None)
    return [quoting, *(messaging.TextMessage(text=text) for text in rest)]


def _look_up(method: Callable[..., Any], *arguments: str) -> _Facts:
    try:
        return msgspec.json.decode(_call(method, *arguments), type=_Facts)
    except (AlreadyAccepted, ValueError):
        raise Passing(Cause.LINE_UNAVAILABLE, "an unexpected answer") from None


def _call(method: Callable[..., Any], *arguments: object, **headers: str) -> Any:
    try:
        with gevent.Timeout(TIMEOUT, InDoubt(Cause.LINE_UNAVAILABLE, "no answer in time")):
            # Unparsed, because the SDK raises on a 200 whose body it did not expect.
            options = {"_preload_content": False, "_request_timeout": TIMEOUT}
            return method(*arguments, **headers, **options).raw_data
    except messaging.ApiException as error:
        raise _meaning(error) from None
    except urllib3.exceptions.ConnectTimeoutError:
        raise Passing(Cause.LINE_UNAVAILABLE, "cannot connect") from None
    except urllib3.exceptions.HTTPError:
        raise InDoubt(Cause.LINE_UNAVAILABLE, "the connection broke") from None


def _meaning(error: Any) -> Exception:
    detail, body = f"HTTP {error.status}", error.body or ""
    retry_after = (error.headers or {}).get("Retry-After")
    match error.status:
        case 400 if "Invalid reply token" in body:
            return InvalidReplyToken()
        case 400:
            return BadRequest(Cause.LINE_REJECTED, detail)
        case 401 | 403:
            return Permanent(Cause.LINE_TOKEN_REFUSED, detail)
        case 409:
            return AlreadyAccepted()
        case 429 if "monthly limit" in body:
            return Permanent(Cause.QUOTA_SPENT, detail)
        case 408 | 429:
            return Passing(Cause.LINE_UNAVAILABLE, detail, retry_after)
        case status if 300 <= status < 500:
            return Permanent(Cause.LINE_REJECTED, detail)
    return InDoubt(Cause.LINE_UNAVAILABLE, detail, retry_after)
