PYTHON ?= python3
THAI = consoles/locale/th/LC_MESSAGES/django

.PHONY: demo test test-all lint bench bench-console install redis chromium lock messages

demo: install redis
	@.venv/bin/python manage.py demo

test: install redis
	.venv/bin/python manage.py test --parallel 4 --exclude-tag slow

test-all: install redis chromium
	.venv/bin/python manage.py test --parallel 4

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

bench: install redis
	@.venv/bin/python -m benchmarks.steady

bench-console: install redis
	@.venv/bin/python -m benchmarks.console

install: .venv/installed

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("ThaiPo needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement requirements.txt
	@touch $@

redis:
	@sh scripts/ensure.sh "redis-server valkey-server" redis-server valkey

chromium:
	@sh scripts/ensure.sh "chromium chromium-browser google-chrome" chromium chromium

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.txt

# After changing the console's words. Needs gettext.
messages: install
	DJANGO_SETTINGS_MODULE=tests.settings .venv/bin/python manage.py makemessages --locale th \
		--ignore tests --no-location --no-obsolete --no-wrap
	sed -i.bak '/POT-Creation-Date/d' $(THAI).po && rm $(THAI).po.bak
	msgfmt --check-format --statistics --output-file $(THAI).mo $(THAI).po
