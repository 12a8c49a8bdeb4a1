#!/usr/bin/env bash
# Make .venv and install the project into it. Usage: scripts/setup.sh [EXTRA,EXTRA,...]
# PYTHON chooses the interpreter, and TORCH the pip requirements for torch where there is none yet.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:-}
cpu_index=https://download.pytorch.org/whl/cpu

if [ ! -x .venv/bin/pip ]; then
  python=
  for candidate in ${PYTHON:-python3 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' 2>/dev/null; then
      python=$candidate
      break
    fi
  done
  [ -n "$python" ] || { echo "error: Python 3.11 or 3.12 is needed; install one, or name it in PYTHON" >&2; exit 1; }
  "$python" -m venv .venv
  # Keep the torch that this Python has, whether in a system, conda or virtual environment.
  if torch_home=$("$python" -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])' 2>/dev/null); then
    echo "$torch_home" > "$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/outer-torch.pth"
  fi
fi
source .venv/bin/activate
site=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
stamp=".venv/installed-$({ cat setup.py scripts/setup.sh scripts/fairseq.txt; echo "$extras $PWD"; } | cksum | cut -d' ' -f1)"
[ -e "$stamp" ] && exit 0
echo "setting up .venv" >&2

has() { python -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$1'))"; }
install() { python -m pip install --quiet --disable-pip-version-check "$@"; }
# Without a GPU, take PyTorch's CPU builds: 200 MB in place of 3 GB.
index=()
reachable() { python -c "import sys, urllib.request; urllib.request.urlopen(sys.argv[1], timeout=10)" "$1" 2>/dev/null; }
if [ "$(uname)" = Linux ] && ! nvidia-smi >/dev/null 2>&1 && reachable "$cpu_index/torch/"; then
  index=(--extra-index-url "$cpu_index")
fi
# shellcheck disable=SC2086
has torch || install ${index[@]+"${index[@]}"} ${TORCH:-torch==2.13.0}
torch="torch==$(python -c 'import importlib.metadata as m; print(m.version("torch"))')"
if [[ $extras == *video* ]] && ! has torchvision; then install ${index[@]+"${index[@]}"} "$torch" torchvision; fi

if [ "$(uname -sm)" = "Linux x86_64" ]; then
  install --no-deps --require-hashes -r scripts/fairseq.txt
else
  install cython numpy setuptools wheel
  install --no-deps --no-build-isolation fairseq-fixed==0.12.3.1
fi
rm -f "$site/sltunet_fairseq"
install "$torch" --editable ".${extras:+[$extras]}"
# fairseq looks for a --user-dir in site-packages, where an editable install puts nothing.
ln -s "$PWD/sltunet_fairseq" "$site/sltunet_fairseq"
cp sltunet_fairseq.pth "$site"

# fairseq asks for torchaudio but never uses it here. A build that does not match torch breaks other libraries' imports.
for library in torchaudio torchvision; do
  if [ -d "$site/$library" ] && ! python -c "import $library" 2>/dev/null; then
    python -m pip uninstall --quiet --yes "$library"
    [ "$library" = torchaudio ] || echo "note: no torchvision fits $torch, so video models are off; see docs/install.md" >&2
  fi
done
touch "$stamp"
