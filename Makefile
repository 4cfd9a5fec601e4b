PYTHON ?= python3

.PHONY: demo test lint bench install redis lock

demo: install redis
	@.venv/bin/python manage.py demo

test: install redis
	.venv/bin/python manage.py test --parallel 3

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy

bench: install redis
	@.venv/bin/python -m benchmarks.steady

install: .venv/installed

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("ThaiPo needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --requirement requirements.txt
	@touch $@

redis:
	@sh scripts/ensure-redis.sh

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.txt
