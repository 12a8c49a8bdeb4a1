#!/usr/bin/env bash
# SLTUNET on your own corpus: CORPUS holds train.tsv, dev.tsv and test.tsv, with the columns id, gloss and text.
#   CORPUS=mine FEATURES=mine/SPLIT.h5 [MT_SOURCE=train.en MT_TARGET=train.de MT_LANGUAGE=de] examples/custom/run.sh
# Give VIDEOS=FOLDER in place of FEATURES to start from video. Without glosses, add TASKS=sign2text.
WORK=${WORK:-work/custom}
annotations() { echo "${CORPUS:?set CORPUS to the folder of tables}/$1.tsv"; }
source "$(dirname "$0")/../stages.sh"

train_smkd
prepare_data --language "${MT_LANGUAGE:-en}" --keep-case --keep-punctuation
train_sltunet --normalize-features
print_table --beam 8
