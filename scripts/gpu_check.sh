#!/usr/bin/env bash
# Check and time the GPU path, on generated data. docs/gpu.md describes the checks.
#   scripts/gpu_check.sh [CHECK...]              on a GPU
#   scripts/gpu_check.sh --rehearse [CHECK...]   on the CPU, at a tiny size
#   scripts/gpu_check.sh --fetch-wheels [3.12]   fill wheels/, for a machine with that Python and no network
# With wheels/ and no .venv, it installs nothing but those wheels, beside the torch of PYTHON (python3 by default).
set -euo pipefail
cd "$(dirname "$0")/.."
bare=$PWD/work/gpu-check-env

fetch_wheels() {
  scripts/setup.sh
  local pip=(.venv/bin/python -m pip --quiet --disable-pip-version-check)
  READTHEDOCS=1 "${pip[@]}" wheel --no-deps --no-build-isolation --no-cache-dir --require-hashes -r scripts/fairseq.txt -w wheels
  "${pip[@]}" wheel --no-deps "$(grep ^antlr4 scripts/gpu_wheels.txt)" -w wheels  # published as source only
  "${pip[@]}" download --no-deps --only-binary :all: --python-version "$1" -f wheels -r scripts/gpu_wheels.txt -d wheels
  echo "wrote wheels/; copy it along with the checkout"
}

# An environment that sees the machine's packages, the wheels, and this checkout, which is not installed.
make_bare_environment() {
  local python=$1 site
  "$python" -m venv --clear --without-pip "$bare"
  site=$("$bare/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  "$python" -m pip --python "$bare/bin/python" install --quiet --disable-pip-version-check --no-index --no-deps wheels/*.whl
  { echo "$PWD"; "$python" -c 'import sys; print(*(path for path in sys.path if path.endswith("-packages")), sep="\n")'; } > "$site/outer.pth"
  cp sltunet_fairseq.pth "$site"
  printf '#!/bin/sh\nexec "%s" -m sltunet_fairseq "$@"\n' "$bare/bin/python" > "$bare/bin/sltunet"
  chmod +x "$bare/bin/sltunet"
}

if [ "${1:-}" = --fetch-wheels ]; then
  fetch_wheels "${2:-3.12}"
  exit
fi
if [ -d wheels ] && { [ -n "${PYTHON:-}" ] || [ ! -d .venv ]; }; then
  # .python-version would make pyenv insist on its own version.
  make_bare_environment "$(cd / && "${PYTHON:-python3}" -c 'import sys; print(sys.executable)')"
  exec "$bare/bin/python" scripts/gpu_check.py "$@"
fi
scripts/setup.sh transfer,video
exec .venv/bin/python scripts/gpu_check.py "$@"
