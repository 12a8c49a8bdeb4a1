#!/usr/bin/env bash
# VL-Transfer on PHOENIX-2014T or CSL-Daily, from SLRT's S3D feature pickles, which hold the annotations too.
#   FEATURES=head_rgb_input/SPLIT.pkl examples/vl_transfer/run.sh {phoenix2014t,csl_daily}
# To start from video, give VIDEOS=FOLDER and ANNOTATIONS=phoenix-2014t_cleaned.SPLIT in place of FEATURES.
case ${1:-} in
  phoenix2014t) PROTOCOL=phoenix2014t-stop language=de_DE mapper=representation ;;
  csl_daily) PROTOCOL=csl-daily language=zh_CN mapper=probabilities ;;
  *) echo "usage: $0 {phoenix2014t,csl_daily}" >&2; exit 2 ;;
esac
WORK=${WORK:-work/vl_transfer_$1}
ANNOTATIONS=${ANNOTATIONS:-${FEATURES:?set FEATURES, or VIDEOS and ANNOTATIONS}}
annotations() { echo "${ANNOTATIONS/SPLIT/$1}"; }
source "$(dirname "$0")/../stages.sh"

rows() { wc -l < "$1/train.id"; }
# Adam with L2, batches of 8, and a cosine that reaches zero after so many epochs.
schedule() {
  echo "--adam-betas (0.9,0.998) --weight-decay 1e-3 --batch-size 8 --lr-scheduler cosine --max-update $(($2 * (($(rows "$1") + 7) / 8)))"
}
stage() {
  local name=$1 epochs=$2
  shift 2
  [ ! -d "$WORK/$name" ] || return 0
  show fairseq-train "$WORK/data" $PLUGIN --arch vl_transfer --criterion sltunet_ctc \
    --sum-tokens --ctc-weight 1 --label-smoothing 0.2 --optimizer sltunet_adam --coupled-weight-decay \
    $(schedule "$WORK/data" "$epochs") --valid-subset dev --valid-beam 4 --no-epoch-checkpoints --keep-best-checkpoints 1 \
    --translator "${TRANSLATOR:-facebook/mbart-large-cc25}" --language "$language" \
    --save-dir "$WORK/$name-run" "$@" ${TRAIN_FLAGS:-}
  export_tuned "$WORK/$name-run" "$WORK/$name" --only beam
}

if [ -z "${FEATURES:-}" ]; then  # S3D and the head learn Sign2Gloss together
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set FEATURES or VIDEOS}"
  extract_features s3d 0 --lr 1e-3 --valid-beam 1 --keep-best-checkpoints 1 $(schedule "$WORK/videos" 40)
fi
prepare "$WORK/data" "$FEATURES" --protocol "$PROTOCOL" --stride "${STRIDE:-1}"
stage sign2gloss 40 --tasks sign2gloss --lr 1e-3 $([ ! -d "$WORK/extractor" ] || echo --init-from "$WORK/extractor")
stage gloss2text 80 --tasks gloss2text --lr 1e-5 --freeze-embeddings
stage model 40 --tasks sign2text --lr 1e-3 --translator-lr 1e-5 --mapper "$mapper" \
  --init-from "$WORK/sign2gloss:$WORK/gloss2text"

models() {
  case $1 in
    cascade) echo "$WORK/sign2gloss:$WORK/gloss2text" ;;
    sign2text) echo "$WORK/model" ;;
    *) echo "$WORK/$1" ;;
  esac
}
print_table
