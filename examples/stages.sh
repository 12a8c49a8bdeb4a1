# The stages that the recipes share. A recipe sets what is particular to its corpus, sources this file, and calls them.
# A stage whose output exists is skipped, so running a recipe again resumes it. See docs/recipes.md.
set -euo pipefail
mkdir -p "$WORK"
SPLITS=${SPLITS:-train dev test}
PLUGIN="--user-dir sltunet_fairseq --task sltunet"
BY_UPDATES="--valid-subset dev --validate-interval 1000000 --save-interval 1000000 --no-epoch-checkpoints
  --keep-interval-updates 1"

show() { echo "+ $*" >&2; "$@"; }
# Write a command's output to a file, whole or not at all.
into() {
  local file=$1
  shift
  [ -e "$file" ] || { show "$@" > "$file.partial" && mv "$file.partial" "$file"; }
}

# `annotations SPLIT` prints a split's annotation file, and IMPORT holds any flags needed to read it.
prepare() {
  local data=$1 features=$2 flags=()
  shift 2
  for split in $SPLITS; do
    flags+=("--$split" "$(annotations "$split")")
    [ -z "$features" ] || flags+=("--$split-features" "${features/SPLIT/$split}")
  done
  [ -d "$data" ] || show sltunet prepare "$data" "${flags[@]}" ${IMPORT[@]+"${IMPORT[@]}"} "$@"
}

# Stage 1, unless FEATURES is given: train an extractor on VIDEOS, and extract with it.
extract_features() {
  local arch=$1 copies=$2
  shift 2
  [ -z "${FEATURES:-}" ] || return 0
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set FEATURES or VIDEOS}"
  if [ ! -d "$WORK/extractor" ]; then
    show fairseq-train "$WORK/videos" $PLUGIN --arch "$arch" --criterion sltunet_ctc --ctc-weight 1 --sum-tokens \
      --optimizer sltunet_adam --coupled-weight-decay --valid-subset dev --no-epoch-checkpoints \
      --save-dir "$WORK/extractor-run" "$@" ${EXTRACTOR_FLAGS:-}
    show sltunet export "$WORK/extractor-run" "$WORK/extractor"
  fi
  FEATURES=$WORK/SPLIT.h5
  for split in $SPLITS; do
    [ -e "$WORK/$split.h5" ] || show sltunet extract "$WORK/extractor" "$VIDEOS" "$WORK/$split.h5" \
      --table "$(annotations "$split")" --split "$split" ${IMPORT[@]+"${IMPORT[@]}"} \
      --copies "$([ "$split" = train ] && echo "${COPIES:-$copies}" || echo 0)"
  done
}
train_smkd() {
  local rates  # one for each epoch: a fifth after 20 epochs, and again after 35
  rates=$(printf '1e-4,%.0s' {1..20}; printf '2e-5,%.0s' {1..15}; echo 4e-6)
  extract_features smkd 10 --batch-size 2 --lr "$rates" --weight-decay 1e-4 --max-epoch 40 --valid-beam 10 \
    --keep-best-checkpoints 5
}

# Stage 2: the paper's MT preprocessing, if there is MT text. The arguments are `tokenize`'s for the target side.
prepare_data() {
  local mt=()
  if [ -n "${MT_SOURCE:-}" ]; then
    into "$WORK/mt.source" sltunet tokenize "$MT_SOURCE" --language en
    if [ $# -gt 0 ]; then into "$WORK/mt.target" sltunet tokenize "$MT_TARGET" "$@"; else into "$WORK/mt.target" cat "$MT_TARGET"; fi
    mt=(--mt "$WORK/mt.source" "$WORK/mt.target" ${VOCAB_SIZE:+--vocab-size "$VOCAB_SIZE"})
  fi
  prepare "$WORK/data" "$FEATURES" ${mt[@]+"${mt[@]}"} ${PROTOCOL:+--protocol "$PROTOCOL"}
}

# Stage 3: the paper's system 15, the mean of its ten best checkpoints, and the length penalty tuned on dev.
train_sltunet() {
  [ ! -d "$WORK/model" ] || return 0
  show fairseq-train "$WORK/data" $PLUGIN --arch sltunet --criterion sltunet_ctc $BY_UPDATES \
    --optimizer adam --adam-betas '(0.9,0.998)' --adam-eps 1e-9 \
    --lr 9.882e-4 --lr-scheduler inverse_sqrt --warmup-updates 4000 --batch-size 1024 --max-update 30000 \
    --save-interval-updates 500 --keep-best-checkpoints 10 --save-dir "$WORK/run" "$@" ${TRAIN_FLAGS:-}
  export_tuned "$WORK/run" "$WORK/model" --only lenpen
}
export_tuned() {
  rm -rf "$2.untuned"
  show sltunet export "$1" "$2.untuned" $([ ! -d "$WORK/extractor" ] || [ "$2" != "$WORK/model" ] || echo --extractor "$WORK/extractor")
  show sltunet tune "$2.untuned" "$WORK/data" "${@:3}"
  mv "$2.untuned" "$2"
}

# Stage 4: the paper's table. `models TASK` prints what decodes a task.
models() { echo "$WORK/model"; }
print_table() {
  for split in ${SPLITS#train}; do
    for task in ${TASKS:-sign2gloss gloss2text sign2text cascade}; do
      into "$WORK/$split.$task.txt" fairseq-generate "$WORK/data" $PLUGIN --path "$(models "$task")" \
        --gen-subset "$split" --eval-task "$task" "$@" ${GENERATE_FLAGS:-}
    done
  done
  for split in ${SPLITS#train}; do
    for task in ${TASKS:-sign2gloss gloss2text sign2text cascade}; do
      printf '%-5s %-11s %s\n' "$split" "$task" "$(sed -n 's/^Generate [a-z]* with beam=[0-9]*: //p' "$WORK/$split.$task.txt")"
    done
  done | tee "$WORK/results.txt"
}
