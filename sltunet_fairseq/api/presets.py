"""The fairseq-train flags of each preset."""

import shlex
from collections.abc import Sequence

from ..flags import require_choice

# An epoch can be a handful of updates, so saving and validation go by updates alone.
COMMON = """
    --task sltunet --arch sltunet --criterion sltunet_ctc --optimizer adam --valid-subset dev
    --validate-interval 1000000 --save-interval 1000000 --no-epoch-checkpoints --keep-interval-updates 1
"""
SMALL = """
    --pre-norm --normalize-features --temporal-kernel 5 --modality-layers 1 --shared-layers 2 --decoder-layers 3
    --adam-betas (0.9,0.98) --weight-decay 0.05 --clip-norm 1 --lr-scheduler cosine
    --tempo-change 0.2 --feature-shift 0.5 --feature-scale 0.3
"""
PRESETS = {
    "paper": """
        --adam-betas (0.9,0.998) --adam-eps 1e-9 --lr 9.882e-4 --lr-scheduler inverse_sqrt --warmup-updates 4000
        --batch-size 1024 --max-update 30000 --save-interval-updates 500 --keep-best-checkpoints 10
    """,
    "quick": f"""{SMALL}
        --ffn-dim 1024 --dropout 0.3 --input-dropout 0.3 --attention-dropout 0.2 --activation-dropout 0.3
        --consistency-weight 1 --lr 2e-3 --warmup-updates 400
        --batch-size 256 --max-update 5000 --save-interval-updates 500 --keep-best-checkpoints 3
    """,
    "cpu": f"""{SMALL}
        --embed-dim 128 --ffn-dim 512 --dropout 0.15 --input-dropout 0.1 --attention-dropout 0 --activation-dropout 0.1
        --bpe-dropout 0.1 --bpe-dropout-share 0.3 --lr 3e-3 --warmup-updates 300
        --max-tokens 2000 --max-update 3000 --save-interval-updates 300 --keep-best-checkpoints 3 --valid-beam 4
    """,
}
TUNED = ("quick", "cpu")  # their search is tuned on dev after training
BATCH_FLAGS = {"--batch-size", "--max-sentences", "--max-tokens"}


def preset_flags(name: str, overrides: Sequence[str]) -> list[str]:
    """The preset's flags, less those that `overrides` replaces, then `overrides`."""
    require_choice("preset", name, PRESETS)
    replaced = {word.partition("=")[0] for word in overrides if word.startswith("--")}
    if replaced & BATCH_FLAGS:
        replaced |= BATCH_FLAGS
    kept, keeping = [], True
    for word in shlex.split(COMMON + PRESETS[name]):
        keeping = word not in replaced if word.startswith("--") else keeping
        if keeping:
            kept.append(word)
    return [*kept, *overrides]
