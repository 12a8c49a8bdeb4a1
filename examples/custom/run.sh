#!/usr/bin/env bash
# SLTUNET on your own corpus: CORPUS holds train.tsv, dev.tsv and test.tsv, with the columns id, text and perhaps gloss.
#   CORPUS=mine VIDEOS=mine/videos examples/custom/run.sh && sltunet translate work/custom/model clip.mp4
#   CORPUS=mine FEATURES=mine/SPLIT.h5 [MT_SOURCE=train.en MT_TARGET=train.de MT_LANGUAGE=de] examples/custom/run.sh
# From VIDEOS with glosses, it trains an SMKD extractor. Without glosses, or if ENCODER is set, a frozen image encoder
# makes the features: ENCODER is its Hub id or folder (facebook/dinov2-small), and every STRIDE-th step is kept (2).
WORK=${WORK:-work/custom}
annotations() { echo "${CORPUS:?set CORPUS to the folder of tables}/$1.tsv"; }
# shellcheck source=examples/stages.sh
source "$(dirname "$0")/../stages.sh"

if [ -z "${FEATURES:-}" ]; then
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set FEATURES or VIDEOS}"  # checks every table and video first
  if [ -z "${ENCODER:-}" ] && [ -e "$WORK/videos/train.gloss" ]; then
    train_smkd
  else
    extract_with "${ENCODER:-facebook/dinov2-small}" 0
    IMPORT+=(--stride "${STRIDE:-2}")
  fi
fi
prepare_data --language "${MT_LANGUAGE:-en}" --keep-case --keep-punctuation
train_sltunet --normalize-features
[ -n "${TASKS:-}" ] || [ -e "$WORK/data/train.gloss" ] || tasks=(sign2text)
print_table --beam 8
