#!/usr/bin/env bash
# Set up .venv, then run lint, types and tests. Arguments go to pytest.
# Tests against outside data run if SLTUNET_TEST_DATA is set. EXTRAS=tensorflow adds the test that needs it.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh "test,pose,elan,transfer,video${EXTRAS:+,$EXTRAS}"
source .venv/bin/activate
ruff check .
ruff format --check .
lint-imports --no-logo
mypy
pytest -q -n 2 --dist worksteal "$@"
