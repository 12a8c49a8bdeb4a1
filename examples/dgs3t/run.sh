#!/usr/bin/env bash
# SLTUNET on DGS3-T. Computational use of the Public DGS Corpus needs express permission from the University of Hamburg.
#   CORPUS=dgs SPLIT_FILE=split.3.0.0-uzh-document.json [FEATURES=features/SPLIT.h5] \
#       [MT_SOURCE=train.en MT_TARGET=train.de] examples/dgs3t/run.sh
# CORPUS holds release 3's DOCUMENT.eaf, DOCUMENT_1a1.mp4 and DOCUMENT_1b1.mp4. The split file is part of the
# sign_language_datasets package.
WORK=${WORK:-work/dgs3t}
VIDEOS=${VIDEOS:-${CORPUS:?set CORPUS to the folder of ELAN files and videos}}
IMPORT=(--format dgs3t --split-file "${SPLIT_FILE:?set SPLIT_FILE to the list of documents}")
annotations() { echo "$CORPUS"; }
source "$(dirname "$0")/../stages.sh"
echo "The Public DGS Corpus may be used computationally only with the University of Hamburg's express permission." >&2

train_smkd
prepare_data --language de --keep-case --keep-punctuation
train_sltunet --mt-ratio 1
print_table --beam 8
