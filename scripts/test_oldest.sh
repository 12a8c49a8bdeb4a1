#!/usr/bin/env bash
# On the oldest stack that we support, Python 3.12 with torch 2.11 as GPU machines have it: compare compiled with plain
# gradients, and rehearse scripts/gpu_check.sh from this checkout without installing it.
set -euo pipefail
cd "$(dirname "$0")/.."
machine=$PWD/work/oldest

if [ ! -e "$machine/complete" ]; then
  "$(scripts/find_python.sh 3.12)" -m venv --clear "$machine"
  "$machine/bin/pip" install --quiet --disable-pip-version-check torch==2.11.0 torchvision==0.26.0 numpy==2.5.2 \
    transformers==5.17.0 click h5py jinja2 matplotlib protobuf safetensors scikit-learn sentencepiece tqdm hypothesis pytest
  touch "$machine/complete"
fi
scripts/gpu_check.sh --fetch-wheels 3.12
PYTHON=$machine/bin/python scripts/gpu_check.sh --rehearse
work/gpu-check-env/bin/python -m pytest -q tests/test_compiling.py
