"""Every setting, read from the environment or a .env file."""

import io
import os
import re
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from dotenv.parser import parse_stream
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from redis.connection import parse_url

OPENAI_URL = "https://api.openai.com/v1"


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {expected}")
        return value

    return AfterValidator(check)


def url(*schemes: str) -> AfterValidator:
    def check(value: str) -> str:
        try:
            parts = urlsplit(value)
            valid = parts.scheme in schemes and parts.port != 0
        except ValueError:
            valid = False
        if not valid or not (parts.hostname or (parts.scheme in ("unix", "sqlite") and parts.path)):
            raise ValueError(
                f"must be a URL that starts with {' or '.join(s + '://' for s in schemes)}"
            )
        return value.rstrip("/")

    return AfterValidator(check)


def redis_options(value: str) -> str:
    try:
        parse_url(value)
        if not value.startswith("unix:"):
            int(urlsplit(value).path.strip("/") or 0)
    except ValueError:
        raise ValueError("has a database number or an option that is not valid") from None
    return value


def apprise_urls(value: str) -> str:
    from apprise import Apprise  # slow to import, and most processes never page

    if not Apprise().add(value):
        raise ValueError("must be Apprise URLs, separated by spaces or commas")
    return value


def variable_name(field: str) -> str:
    is_conventional = field.startswith(("line_", "openai_", "redis_", "database_"))
    return field.upper() if is_conventional else f"THAIPO_{field.upper()}"


Seconds = Annotated[float, Field(gt=0, le=365 * 86400)]
Count = Annotated[int, Field(ge=1)]
Token = Annotated[str, matching(r"[!-~]+", "one word of ASCII characters")]
WebUrl = Annotated[str, url("http", "https")]
StoreUrl = Annotated[
    str, matching(r"file:///.+|s3://[\w.-]+(/[\w./-]*)?", "s3://BUCKET/PREFIX or file:///FOLDER")
]
MasterKey = Annotated[str, matching(".{32,}", "at least 32 characters long")]


class Config(BaseModel):
    model_config = ConfigDict(alias_generator=variable_name, frozen=True)

    line_channel_secret: Token
    line_channel_access_token: Token
    line_api_url: WebUrl | None = None

    model: str
    openai_base_url: WebUrl = OPENAI_URL
    openai_api_key: Token | None = None
    model_timeout: Seconds = 30
    hedge_share: Annotated[float, Field(ge=0, le=1)] = 0.08

    speech_model: str = "gpt-transcribe"
    speech_base_url: WebUrl | None = None
    speech_api_key: Token | None = None
    whisper: str | None = None
    voice_limit: Seconds = 300

    data_dir: Path = Path("data")
    redis_url: (
        Annotated[str, url("redis", "rediss", "unix"), AfterValidator(redis_options)] | None
    ) = None
    database_url: Annotated[str, url("sqlite", "postgres", "postgresql")] | None = None
    store_url: StoreUrl | None = None
    shadow_store_url: StoreUrl | None = None
    master_key: MasterKey | None = None
    other_master_key: MasterKey | None = None
    retention: Seconds = 7 * 86400
    secret_key: Annotated[str, matching(".{50,}", "at least 50 characters long")] | None = None

    public_url: Annotated[WebUrl, matching(r"\w+://[^/?#]+", "a URL without a path")] | None = None
    time_zone: ZoneInfo = ZoneInfo("Asia/Bangkok")
    alert_urls: Annotated[str, AfterValidator(apprise_urls)] | None = None
    alert_reminder: Seconds = 1800
    alert_calm: Seconds = 30
    stale_burst: Count = 5
    stale_burst_window: Seconds = 300
    metrics_token: Token | None = None

    gate_wait: Seconds = 4
    chat_idle: Seconds = 600
    stale_after: Seconds = 3600
    command_stale_after: Seconds = 600
    enqueue_guard: Seconds = 900
    sweep_overlap: Seconds = 120
    attempts: Count = 5
    retry_delay: Seconds = 1
    concurrency: Count = 500
    chat_concurrency: Count = 16
    daily_allowance: Annotated[int, Field(ge=0)] = 2000
    requeue_rate: Count = 20

    @property
    def text_kept_for(self) -> float:
        """Never less than the dispatcher looks back for messages that it has missed."""
        return max(self.retention, 2 * self.stale_after)

    def day_of(self, timestamp: float) -> str:
        """Spending and allowances go by the installation's days, whoever is looking."""
        return datetime.fromtimestamp(timestamp, self.time_zone).date().isoformat()

    @model_validator(mode="after")
    def openai_needs_a_key(self) -> Self:
        if self.openai_base_url == OPENAI_URL and not self.openai_api_key:
            raise ValueError(
                "OPENAI_API_KEY is not set (nor OPENAI_BASE_URL, for another endpoint)"
            )
        return self


def read_variables() -> dict[str, str]:
    """The .env file, overridden by the environment. An empty value counts as unset."""
    path = Path(os.environ.get("THAIPO_ENV_FILE", ".env"))
    try:
        text = (
            path.read_text("utf-8-sig") if "THAIPO_ENV_FILE" in os.environ or path.exists() else ""
        )
    except OSError as error:
        sys.exit(f"{path} cannot be read: {error.strerror}")
    except UnicodeError:
        sys.exit(f"{path} is not UTF-8 text: save it as UTF-8")

    pairs: list[tuple[str, str]] = []
    for binding in parse_stream(io.StringIO(text)):
        if binding.key and binding.value is not None:
            pairs.append((binding.key, binding.value))
        elif binding.key or binding.error:
            source = binding.original
            blank_lines = source.string[: -len(source.string.lstrip())].count("\n")
            sys.exit(f"{path}, line {source.line + blank_lines}: expected NAME=value")
    return {name: value.strip() for name, value in [*pairs, *os.environ.items()] if value.strip()}


def load(**overrides: str) -> Config:
    """Returns the settings, or exits with one line that names each bad one and shows no value."""
    try:
        return Config.model_validate(read_variables() | overrides)
    except ValidationError as invalid:
        sys.exit("; ".join(describe(error) for error in invalid.errors()))


def describe(error: Any) -> str:
    problem = re.sub(r"^(Value error,|Input) ", "", error["msg"])
    return " ".join([*error["loc"][:1], "is not set" if error["type"] == "missing" else problem])
