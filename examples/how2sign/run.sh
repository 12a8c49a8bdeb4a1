#!/usr/bin/env bash
# How2Sign, which has no glosses. CORPUS holds how2sign_realigned_{train,val,test}.csv.
#   CORPUS=how2sign POSES=how2sign/poses/SPLIT examples/how2sign/run.sh
#   CORPUS=how2sign VIDEOS=how2sign/raw_videos [ENCODER=facebook/dinov2-small] examples/how2sign/run.sh
# POSES may be .pose files, OpenPose's JSON or keypoint pickles, of sentences or of whole recordings. In it, SPLIT
# stands for train, dev and test. Arrays also need POSE_LAYOUT, and recordings that state no rate FRAME_RATE.
# With TRANSLATOR=google-t5/t5-small, a pretrained translator takes the place of SLTUNET's Transformer.
WORK=${WORK:-work/how2sign}
PRESET=${PRESET:-quick}
TASKS=sign2text
annotations() { echo "${CORPUS:?set CORPUS to the folder of the CSV files}/how2sign_realigned_${1/dev/val}.csv"; }
# shellcheck source=examples/stages.sh
source "$(dirname "$0")/../stages.sh"

if [ -n "${POSES:-}" ]; then
  FEATURES=$POSES
  IMPORT+=(${POSE_LAYOUT:+--pose-layout "$POSE_LAYOUT"} ${FRAME_RATE:+--frame-rate "$FRAME_RATE"})
elif [ -z "${FEATURES:-}" ]; then
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set POSES, FEATURES or VIDEOS}"  # checks every table and video first
  extract_with "${ENCODER:-facebook/dinov2-small}" 0
  IMPORT+=(--stride "${STRIDE:-2}")
fi
prepare "$WORK/data" "$FEATURES" --protocol sacrebleu

translator=()
[ -z "${TRANSLATOR:-}" ] || translator=(--arch vl_transfer --translator "$TRANSLATOR" --language en_XX
  --translator-lr 1e-4 --lr 1e-3 --dropout 0.1 --consistency-weight 0 --batch-size 64)
train_sltunet --max-update 20000 --save-interval-updates 2000 "${translator[@]}"
print_table --beam 4
