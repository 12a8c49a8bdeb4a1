"""Extra Gloss2Text pairs from monolingual text."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ..data import prepared
from ..data.store import FeatureStore, describe
from ..errors import UserError
from ..files import read_lines, write_json, write_lines
from ..tasks import Task
from ..text.cleanup import squeeze, wording
from ..writing import replacing, require_vacant
from .model import Model


def back_translate(
    model: Model, text: Path, data: Path, new_data: Path, progress: Callable[[int], object]
) -> list[str]:
    """Write `data` again as `new_data`, with the model's glosses for each line of `text` among its MT pairs.

    As MT pairs they carry the mark that tells them from real glosses, and --mt-ratio sets their share.
    """
    require_vacant(new_data)
    corpus = prepared.Corpus(data)
    splits = {name: corpus.split(name) for name in corpus.manifest["splits"]}
    others = [split for name, split in splits.items() if name != "train"]
    held_out = {wording(line) for split in others for line in split.columns.get("text", ())}
    given = [line for line in map(squeeze, read_lines(text)) if line]
    lines = [line for line in given if wording(line) not in held_out]
    if not lines:
        raise UserError(f"{text}: has no sentence outside the dev and test splits; give more text")
    found = model.decode(lines, Task.TEXT2GLOSS, beam=1, progress=progress)
    vocabulary = corpus.vocabulary
    added = {"foreign": [" ".join(map(vocabulary.gloss_case.fold, each.text.split())) for each in found], "text": lines}

    with replacing(new_data) as scratch:
        shutil.copytree(data, scratch, ignore=shutil.ignore_patterns("*.features"))
        for name, split in splits.items():
            if isinstance(store := split.features, FeatureStore):  # read where they are
                corpus.manifest["splits"][name]["features"] = describe(store.path, scratch, store.dtype, own=False)
        for side, suffix in prepared.MT_FILES.items():
            write_lines(scratch / f"train.{suffix}", [*splits["train"].mt.get(side, [])[:], *added[side]])
        index = load_file(data / "train.index")
        sizes = np.maximum(*(vocabulary.count(own, side) for side, own in added.items()))
        (scratch / "train.index").write_bytes(save(index | {"mt_sizes": np.append(index["mt_sizes"], sizes)}))
        corpus.manifest["splits"]["train"]["mt_pairs"] += len(lines)
        write_json(scratch / prepared.MANIFEST, corpus.manifest)
    held = len(given) - len(lines)
    notes = [f"left out {held:,} lines that are dev or test sentences"] if held else []
    return [*notes, f"wrote {new_data}, with {len(lines):,} back-translated pairs"]
