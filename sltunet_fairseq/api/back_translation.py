"""Extra Gloss2Text pairs from monolingual text."""

import shutil
from collections.abc import Callable
from copy import deepcopy
from itertools import chain
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from ..data.manifest import FEATURES_SUFFIX, MANIFEST, MT_FILES, own_files, write_manifest
from ..data.prepared import Corpus
from ..data.store import FeatureStore, places_of
from ..errors import UserError
from ..files import read_lines, write_lines
from ..tasks import Task
from ..text.cleanup import squeeze, wording
from ..writing import require_vacant, writing_folder
from .model import Model


def back_translate(
    model: Model, text: Path, data: Path, new_data: Path, progress: Callable[[int], object]
) -> list[str]:
    """Write `data` again as `new_data`, with the model's glosses for each line of `text` among its MT pairs.

    As MT pairs they carry the mark that tells them from real glosses, and --mt-ratio sets their share.
    """
    require_vacant(new_data)
    corpus = Corpus(data)
    splits = {name: corpus.split(name) for name in corpus.manifest["splits"]}
    others = [split for name, split in splits.items() if name != "train"]
    references = [lines for split in others for lines in (split.columns.get("text", []), split.mt.get("text", []))]
    held_out = {wording(line) for lines in references for line in lines[:]}
    given = [line for line in map(squeeze, read_lines(text)) if line]
    lines = [line for line in given if wording(line) not in held_out]
    if not lines:
        raise UserError(f"{text}: has no sentence outside the dev and test splits; give more text")
    found = model.decode(lines, Task.TEXT2GLOSS, beam=1, progress=progress)
    vocabulary = corpus.vocabulary
    added = {"foreign": [" ".join(map(vocabulary.gloss_case.fold, each.text.split())) for each in found], "text": lines}

    _write_with_pairs(corpus, added, new_data)
    held = len(given) - len(lines)
    notes = [f"left out {held:,} lines that are dev or test sentences"] if held else []
    return [*notes, f"wrote {new_data}, with {len(lines):,} back-translated pairs"]


def _write_with_pairs(corpus: Corpus, added: dict[str, list[str]], folder: Path) -> None:
    """The features stay where they are, and the new folder points to them."""
    manifest = deepcopy(corpus.manifest)
    for name, entry in manifest["splits"].items():
        if isinstance(store := corpus.split(name).features, FeatureStore):
            entry["features"]["places"] = places_of(store.path, folder)
    manifest["splits"]["train"]["mt_pairs"] += len(added["text"])
    index = load_file(corpus.folder / "train.index")
    sizes = np.maximum(*(corpus.vocabulary.count(lines, side) for side, lines in added.items()))
    index["mt_sizes"] = np.append(index["mt_sizes"], sizes)

    with writing_folder(folder, MANIFEST) as scratch:
        for name in own_files(corpus.folder, corpus.manifest):
            if name != MANIFEST and not name.endswith(FEATURES_SUFFIX):
                shutil.copyfile(corpus.folder / name, scratch / name)
        for side, suffix in MT_FILES.items():
            write_lines(scratch / f"train.{suffix}", chain(corpus.split("train").mt.get(side, [])[:], added[side]))
        (scratch / "train.index").write_bytes(save(index))
        write_manifest(scratch, manifest)
