#!/usr/bin/env bash
# Set up .venv, then run lint, types and tests. Arguments go to pytest.
# Tests against outside data run if SLTUNET_TEST_DATA is set. One of them needs TensorFlow, which is then installed too.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh "test,pose,serve,transfer,video${SLTUNET_TEST_DATA:+,tensorflow}${EXTRAS:+,$EXTRAS}"
source .venv/bin/activate
shellcheck .ci/run scripts/*.sh examples/*.sh examples/*/*.sh
ruff check .
ruff format --check .
lint-imports --no-logo
mypy
pytest -q -n 2 --dist worksteal "$@"
