# shellcheck shell=bash
# The stages that the recipes share. A recipe sets what is particular to its corpus, sources this file, and calls them.
# A stage is skipped if its command and inputs are those that made its output. See docs/recipes.md.
set -euo pipefail
mkdir -p "$WORK/.stages"
PLUGIN=(--user-dir sltunet_fairseq --task sltunet)
# Variables that hold several words.
words() { read -rd '' -a "$1" <<< "$2" || true; }
declare -a splits tasks train_flags generate_flags extractor_flags IMPORT
words splits "${SPLITS:-train dev test}"
words tasks "${TASKS:-sign2gloss gloss2text sign2text cascade}"
words train_flags "${TRAIN_FLAGS:-}"
words generate_flags "${GENERATE_FLAGS:-}"
words extractor_flags "${EXTRACTOR_FLAGS:-}"

show() { echo "+ $*" >&2; "$@"; }

# stage OUTPUT INPUT... -- COMMAND...
# Where OUTPUT was made otherwise, COMMAND runs again, and itself replaces it, goes on with it, or refuses.
stage() {
  local output=$1 inputs=() origin record
  shift
  while [ "$1" != -- ]; do inputs+=("$1"); shift; done
  shift
  origin=$(printf '%s\n' "$@"; find -L "${inputs[@]}" -samefile "$WORK" -prune -o -type f -printf '%p %s %T@\n' | sort | cksum)
  record=$WORK/.stages/$(echo "${output#"$WORK"/}" | tr / _)
  if [ -e "$output" ] && [ -f "$record" ] && [ "$(cat "$record")" = "$origin" ]; then return 0; fi
  rm -f "$record"
  "$@"
  echo "$origin" > "$record"
}

# Write a command's output to a file, whole or not at all.
into() {
  show "${@:2}" > "$1.partial"
  mv "$1.partial" "$1"
}

# prepare DATA FEATURES FLAG...
# `annotations SPLIT` prints a split's annotation file, and IMPORT holds any flags needed to read it.
prepare() {
  local data=$1 features=$2 flags=() inputs=() split word
  shift 2
  for split in "${splits[@]}"; do
    flags+=("--$split" "$(annotations "$split")")
    [ -z "$features" ] || flags+=("--$split-features" "${features/SPLIT/$split}")
  done
  flags+=("${IMPORT[@]}" "$@")
  for word in "${flags[@]}"; do [ ! -e "$word" ] || inputs+=("$word"); done
  stage "$data" /dev/null "${inputs[@]}" -- show sltunet prepare "$data" "${flags[@]}" --overwrite
}

# export_model RUN MODEL [EXPORT_FLAG...] [-- TUNE_FLAG...]. An earlier MODEL is kept under another name.
export_model() {
  local run=$1 model=$2 flags=() scratch
  shift 2
  while [ $# -gt 0 ] && [ "$1" != -- ]; do flags+=("$1"); shift; done
  scratch=$(mktemp -d "$WORK/.export.XXXXXX")
  show sltunet export "$run" "$scratch/model" "${flags[@]}"
  [ $# -eq 0 ] || show sltunet tune "$scratch/model" "$WORK/data" "${@:2}"
  [ ! -e "$model" ] || show mv "$model" "$model.before-$(date +%Y%m%d-%H%M%S)"
  mv "$scratch/model" "$model"
  rmdir "$scratch"
}

extract_anew() {
  if [ -e "$3" ]; then
    echo "error: $3 was not made from these videos, table and extractor; delete it, or give it as FEATURES" >&2
    return 1
  fi
  show sltunet extract "$@"
}

# extract_with EXTRACTOR COPIES: every split's features, which later stages then take.
extract_with() {
  local extractor=$1 copies=${COPIES:-$2} split table inputs
  FEATURES=$WORK/SPLIT.h5
  for split in "${splits[@]}"; do
    table=$(annotations "$split")
    inputs=("$VIDEOS" "$table")
    [ ! -e "$extractor" ] || inputs+=("$extractor")
    stage "$WORK/$split.h5" "${inputs[@]}" -- extract_anew "$extractor" "$VIDEOS" "$WORK/$split.h5" \
      --table "$table" --split "$split" "${IMPORT[@]}" --copies "$([ "$split" = train ] && echo "$copies" || echo 0)"
  done
  CARRIED=(--extractor "$extractor")
}
CARRIED=()  # what lets the final model read videos

# Stage 1, unless FEATURES is given: train an extractor on VIDEOS, and extract with it.
extract_features() {
  local arch=$1 copies=$2 run=$WORK/extractor-run
  shift 2
  [ -z "${FEATURES:-}" ] || return 0
  prepare "$WORK/videos" "" --videos "${VIDEOS:?set FEATURES or VIDEOS}"
  stage "$run" "$WORK/videos" -- show fairseq-train "$WORK/videos" "${PLUGIN[@]}" --arch "$arch" \
    --criterion sltunet_ctc --ctc-weight 1 --sum-tokens --optimizer sltunet_adam --coupled-weight-decay \
    --valid-subset dev --no-epoch-checkpoints --save-dir "$run" "$@" "${extractor_flags[@]}"
  stage "$WORK/extractor" "$run" -- export_model "$run" "$WORK/extractor"
  extract_with "$WORK/extractor" "$copies"
}
train_smkd() {
  local rates  # one for each epoch: a fifth after 20 epochs, and again after 35
  rates=$(printf '1e-4,%.0s' {1..20}; printf '2e-5,%.0s' {1..15}; echo 4e-6)
  extract_features smkd 10 --batch-size 2 --lr "$rates" --weight-decay 1e-4 --max-epoch 40 --valid-beam 10 \
    --keep-best-checkpoints 5
}

# Stage 2: the paper's MT preprocessing, if there is MT text. The arguments are `tokenize`'s for the target side.
# shellcheck disable=SC2120
prepare_data() {
  local flags=() target=(cat)
  if [ -n "${MT_SOURCE:-}" ]; then
    [ $# -eq 0 ] || target=(sltunet tokenize "$@")
    stage "$WORK/mt.source" "$MT_SOURCE" -- into "$WORK/mt.source" sltunet tokenize --language en "$MT_SOURCE"
    stage "$WORK/mt.target" "${MT_TARGET:?set MT_TARGET too}" -- into "$WORK/mt.target" "${target[@]}" "$MT_TARGET"
    flags=(--mt "$WORK/mt.source" "$WORK/mt.target" ${VOCAB_SIZE:+--vocab-size "$VOCAB_SIZE"})
  fi
  prepare "$WORK/data" "$FEATURES" "${flags[@]}" ${PROTOCOL:+--protocol "$PROTOCOL"}
}

# Stage 3: by default the paper's system 15 and the mean of its ten best checkpoints. The length penalty is tuned on dev.
# shellcheck disable=SC2120
train_sltunet() {
  stage "$WORK/run/model" "$WORK/data" -- show sltunet train "$WORK/data" --preset "${PRESET:-paper}" \
    --save-dir "$WORK/run" "$@" "${train_flags[@]}"
  stage "$WORK/model" "$WORK/run/model" -- export_model "$WORK/run" "$WORK/model" "${CARRIED[@]}" -- --only lenpen
}

# Stage 4: the paper's table. `models TASK` prints what decodes a task.
models() { echo "$WORK/model"; }
# shellcheck disable=SC2120
print_table() {
  local split task output paths rows=()
  for split in "${splits[@]}"; do
    [ "$split" != train ] || continue
    for task in "${tasks[@]}"; do
      output=$WORK/$split.$task.txt
      IFS=: read -ra paths <<< "$(models "$task")"
      stage "$output" "$WORK/data" "${paths[@]}" -- into "$output" fairseq-generate "$WORK/data" "${PLUGIN[@]}" \
        --path "$(models "$task")" --gen-subset "$split" --eval-task "$task" "$@" "${generate_flags[@]}"
      rows+=("$(printf '%-5s %-11s %s' "$split" "$task" "$(sed -n 's/^Generate [a-z]* with beam=[0-9]*: //p' "$output")")")
    done
  done
  printf '%s\n' "${rows[@]}" | tee "$WORK/results.txt"
}
