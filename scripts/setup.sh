#!/usr/bin/env bash
# Make .venv and install the project into it, without a compiler. Usage: scripts/setup.sh [EXTRA,EXTRA,...]
# PYTHON chooses the interpreter, and TORCH the pip requirements for torch where there is none yet.
set -euo pipefail
cd "$(dirname "$0")/.."
extras=${1:-}
version=$(cat .python-version)
cpu_index=https://download.pytorch.org/whl/cpu

is_right_python() { "$1" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != sys.argv[1])' "$version" 2>/dev/null; }
site_of() { "$1" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

if ! is_right_python .venv/bin/python || [ ! -x .venv/bin/pip ]; then
  python=${PYTHON:-$(scripts/find_python.sh "$version")}
  is_right_python "$python" || { echo "error: PYTHON=$python is not Python $version; name one that is, or unset it" >&2; exit 1; }
  if [ -e .venv ]; then  # it may hold packages that the user added
    former=.venv.before-$(date +%Y%m%d-%H%M%S)
    mv .venv "$former"
    echo "note: .venv was no environment of Python $version; it is now $former, which you may delete" >&2
  fi
  "$python" -m venv .venv
  # Keep the torch that this Python has, whether in a system, conda or virtual environment.
  if torch_home=$("$python" -c 'import pathlib, torch; print(pathlib.Path(torch.__file__).parents[1])' 2>/dev/null); then
    echo "$torch_home" > "$(site_of .venv/bin/python)/outer-torch.pth"
  fi
fi
source .venv/bin/activate
stamp=".venv/installed-$({ cat setup.py sltunet_fairseq.pth scripts/setup.sh scripts/fairseq.txt; echo "$extras $PWD"; } | cksum | cut -d' ' -f1)"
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
read -ra wanted <<< "${TORCH:-torch}"
has torch || install ${index[@]+"${index[@]}"} "${wanted[@]}"
torch="torch==$(python -c 'import importlib.metadata as m; print(m.version("torch"))')"

# READTHEDOCS is fairseq's own switch for leaving out its C++ parts, none of which this project calls.
install setuptools
READTHEDOCS=1 install --no-deps --no-build-isolation --no-cache-dir --require-hashes -r scripts/fairseq.txt
install ${index[@]+"${index[@]}"} "$torch" --editable ".${extras:+[$extras]}"

# fairseq asks for torchaudio but never uses it here. A build that does not match torch breaks other libraries' imports.
if [ -d "$(site_of python)/torchaudio" ] && ! python -c "import torchaudio" 2>/dev/null; then
  python -m pip uninstall --quiet --yes torchaudio
fi
touch "$stamp"
