#!/usr/bin/env bash
# Set up .venv, then generate a toy signing corpus, and prepare, train, translate and score it.
# Usage: scripts/demo.sh [FOLDER]. Running it again reuses what is there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
"$root/scripts/setup.sh"
source "$root/.venv/bin/activate"
work=${1:-$root/work/demo}
mkdir -p "$work"
cd "$work"
show() { echo "+ $*" >&2; "$@"; }

[ -d corpus ] || show sltunet demo-corpus corpus
[ -d data ] || show sltunet prepare data \
  --train corpus/train.tsv --train-features corpus/train.h5 \
  --dev corpus/dev.tsv --dev-features corpus/dev.h5 \
  --test corpus/test.tsv --test-features corpus/test.h5
show sltunet train data --preset cpu --save-dir run --max-tokens 800 --max-update 400 --warmup-updates 50 \
  --save-interval-updates 100 --log-format simple | tee train.log |
  sed -unE 's/.*\| dev \|.*\| bleu ([0-9.]+).*num_updates ([0-9]+).*/update \2: dev BLEU \1/p; /^averaged|finished/p'
show sltunet translate run/model corpus/test.h5 > test.text
show sltunet translate run/model corpus/test.h5 --task sign2gloss > test.gloss
paste test.gloss test.text | sed -n 1,3p
show sltunet score test.text data/test.text --protocol sacrebleu
show sltunet score test.gloss data/test.gloss --protocol wer
show sltunet report run --title "Demo on a generated corpus, dev split" -o report.html
echo "These scores are on a generated corpus. Everything is in $work; to go on: source $root/.venv/bin/activate"
