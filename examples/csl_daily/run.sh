#!/usr/bin/env bash
# SLTUNET on CSL-Daily.
#   CORPUS=CSL-Daily [FEATURES=features/SPLIT.h5] [MT_SOURCE=train.en MT_TARGET=train.zh] examples/csl_daily/run.sh
WORK=${WORK:-work/csl_daily}
VIDEOS=${VIDEOS:-${CORPUS:?set CORPUS to the folder that holds sentence_label}/sentence/frames_512x512}
VOCAB_SIZE=${VOCAB_SIZE:-14000}  # the paper's 10K merges, and about 4K characters
IMPORT=(--split-file "$CORPUS/sentence_label/split_1.txt")
annotations() { echo "$CORPUS/sentence_label/csl2020ct_v2.pkl"; }
source "$(dirname "$0")/../stages.sh"

train_smkd
prepare_data  # Chinese stays as it is written
train_sltunet
print_table --beam 8
