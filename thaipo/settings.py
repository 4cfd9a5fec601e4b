"""Django's settings, derived from `config`. The rest of the code reads `config` itself."""

from pathlib import Path
from urllib.parse import quote, urlsplit

import dj_database_url

from thaipo import datadir
from thaipo.config import load

config = load()

DATA_DIR = datadir.prepare(config.data_dir)
SECRET_KEY = config.secret_key or datadir.secret(DATA_DIR / "secret.key")
DEBUG = False

INSTALLED_APPS = [
    "thaipo",
    "consoles",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django_htmx",
    # Neither django_rq nor the admin: their pages and commands requeue without a verdict.
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "consoles.middleware.reload_on_redirect",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "thaipo.urls"
DATA_UPLOAD_MAX_MEMORY_SIZE = 2**20

# These guard the console. The webhook answers under any name, since its signature is its proof.
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if config.public_url:
    public = urlsplit(config.public_url)
    ALLOWED_HOSTS.append(str(public.hostname))
    CSRF_TRUSTED_ORIGINS = [f"{public.scheme}://{public.netloc}"]
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = public.scheme == "https"

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "dead-letters"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

DATABASES = {
    "default": dj_database_url.parse(
        config.database_url or f"sqlite:///{quote(str(DATA_DIR))}/console.sqlite3"
    )
}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # The view writes every second: readers must not wait for it, and writers must, not fail.
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
        "transaction_mode": "IMMEDIATE",
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

REDIS_SOCKET = DATA_DIR / "redis.sock"
REDIS_URL = config.redis_url or f"unix://{quote(str(REDIS_SOCKET))}"
RQ = {"COMMIT_MODE": "auto"}
RQ_QUEUES = {"default": {"URL": REDIS_URL, "SERIALIZER": "rq.serializers.JSONSerializer"}}

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [Path(__file__).parent.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.template.context_processors.request"]},
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

TIME_ZONE = config.time_zone.key

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"thaipo": {"level": "INFO"}, "consoles": {"level": "INFO"}},
}
