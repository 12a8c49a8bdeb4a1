#!/usr/bin/env bash
# Print the path of a Python of the given version, such as 3.14. If the machine has none, uv fetches one.
set -euo pipefail
version=$1
tools=$(cd "$(dirname "$0")/.." && pwd)/work/tools

for candidate in python3 "python$version" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version"*/bin/python; do
  "$candidate" -c 'import sys; sys.exit(1) if "%d.%d" % sys.version_info[:2] != sys.argv[1] else print(sys.executable)' \
    "$version" 2>/dev/null && exit 0
done

echo "getting Python $version" >&2
if ! uv=$(command -v uv); then
  # From the root folder, where no .python-version makes pyenv ask for the very Python that is missing.
  (cd / && python3 -m venv "$tools/uv") && "$tools/uv/bin/pip" install --quiet --disable-pip-version-check uv >&2
  uv=$tools/uv/bin/uv
fi
if "$uv" python install --quiet --no-bin "$version" >&2; then
  exec "$uv" python find --system --no-project "$version"
fi
# uv downloads from GitHub, which some networks bar.
for conda in micromamba mamba conda; do
  if command -v "$conda" >/dev/null; then
    "$conda" create --yes --quiet --prefix "$tools/python$version" --channel conda-forge "python=$version" >&2
    echo "$tools/python$version/bin/python"
    exit 0
  fi
done
echo "error: Python $version could not be fetched; install it, and name it in PYTHON" >&2
exit 1
