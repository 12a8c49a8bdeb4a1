#!/usr/bin/env bash
# SLTUNET on PHOENIX-2014T.
#   CORPUS=PHOENIX-2014-T-release-v3/PHOENIX-2014-T [FEATURES=features/SPLIT.h5] \
#       [MT_SOURCE=train.en MT_TARGET=train.de] examples/phoenix2014t/run.sh
WORK=${WORK:-work/phoenix2014t}
VIDEOS=${VIDEOS:-${CORPUS:?set CORPUS to the PHOENIX-2014-T folder}/features/fullFrame-210x260px}
annotations() { echo "$CORPUS/annotations/manual/PHOENIX-2014-T.$1.corpus.csv"; }
source "$(dirname "$0")/../stages.sh"

train_smkd
prepare_data --language de
train_sltunet
print_table --beam 8
