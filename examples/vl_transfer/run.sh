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

# Adam with L2, batches of 8, and a cosine that reaches zero after so many epochs.
set_schedule() {
  local rows
  rows=$(wc -l < "$1/train.id")
  schedule=(--adam-betas '(0.9,0.998)' --weight-decay 1e-3 --batch-size 8 --lr-scheduler cosine
    --max-update $(($2 * ((rows + 7) / 8))))
}
# train_stage NAME EPOCHS EARLIER_STAGES FLAG...
train_stage() {
  local name=$1 earlier
  set_schedule "$WORK/data" "$2"
  IFS=: read -ra earlier <<< "$3"
  stage "$WORK/$name-run" "$WORK/data" "${earlier[@]}" -- show fairseq-train "$WORK/data" "${PLUGIN[@]}" \
    --arch vl_transfer --criterion sltunet_ctc --sum-tokens --ctc-weight 1 --label-smoothing 0.2 \
    --optimizer sltunet_adam --coupled-weight-decay "${schedule[@]}" --valid-subset dev --valid-beam 4 \
    --no-epoch-checkpoints --keep-best-checkpoints 1 --translator "${TRANSLATOR:-facebook/mbart-large-cc25}" \
    --language "$language" --save-dir "$WORK/$name-run" ${3:+--init-from "$3"} "${@:4}" "${train_flags[@]}"
  local carried=()
  [ "$name" != model ] || carried=("${CARRIED[@]}")
  stage "$WORK/$name" "$WORK/$name-run" -- export_model "$WORK/$name-run" "$WORK/$name" "${carried[@]}" -- --only beam
}

head_from=
if [ -z "${FEATURES:-}" ]; then  # S3D and the head learn Sign2Gloss together
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set FEATURES or VIDEOS}"
  set_schedule "$WORK/videos" 40
  extract_features s3d 0 --lr 1e-3 --valid-beam 1 --keep-best-checkpoints 1 "${schedule[@]}"
  head_from=$WORK/extractor
fi
prepare "$WORK/data" "$FEATURES" --protocol "$PROTOCOL" --stride "${STRIDE:-1}"
train_stage sign2gloss 40 "$head_from" --tasks sign2gloss --lr 1e-3
train_stage gloss2text 80 "" --tasks gloss2text --lr 1e-5 --freeze-embeddings
train_stage model 40 "$WORK/sign2gloss:$WORK/gloss2text" --tasks sign2text --lr 1e-3 --translator-lr 1e-5 \
  --mapper "$mapper"

models() {
  case $1 in
    cascade) echo "$WORK/sign2gloss:$WORK/gloss2text" ;;
    sign2text) echo "$WORK/model" ;;
    *) echo "$WORK/$1" ;;
  esac
}
print_table
