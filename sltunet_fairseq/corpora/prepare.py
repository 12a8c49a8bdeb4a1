"""From the user's files to one checked, trainable folder."""

import csv
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from ..data.manifest import (
    COLUMNS,
    FEATURES_SUFFIX,
    MANIFEST,
    MT_FILES,
    VOCABULARY,
    Manifest,
    own_files,
    read_manifest,
    write_manifest,
)
from ..errors import Faults, UserError
from ..files import write_json, write_lines
from ..metrics.protocols import default_protocols
from ..skeleton import Skeleton
from ..text.learn import learn_vocabulary, with_whole_glosses
from ..text.vocabulary import Vocabulary
from ..writing import require_vacant, writing_folder
from .features import common_extractor, common_step_rate, common_width
from .sentence_limits import SentenceLimits
from .splits import PrepareOptions, ReadSplit, SplitFiles, add_features, add_videos, read_split, require_trainable
from .summary import summarize


def prepare(folder: Path, files: dict[str, SplitFiles], options: PrepareOptions, overwrite: bool = False) -> list[str]:
    """Check everything, then write `folder`. Returns the summary's lines."""
    own = _replaceable_files(folder, overwrite)
    faults, splits = Faults(), {}
    limits = SentenceLimits(faults)
    for name, given in files.items():
        with faults.collecting():
            splits[name] = read_split(name, given, options, limits, faults)
    with ExitStack() as open_files:
        manifest = _add_clips(list(splits.values()), options, open_files, faults)
        faults.raise_any()
        require_trainable(splits)
        train = splits["train"]
        glosses, texts = (train.annotations.columns.get(side, []) for side in ("gloss", "text"))
        protocol = options.protocol or train.annotations.protocol
        manifest["protocols"] = default_protocols(texts or train.mt.targets, protocol)
        mt_sides = (train.mt.sources, train.mt.targets) if train.mt else ()
        vocabulary = options.vocabulary or learn_vocabulary(glosses, texts, mt_sides, options.vocab_size)
        if Skeleton.of(manifest["pose"]) and not (options.vocabulary or options.vocab_size):
            vocabulary = with_whole_glosses(vocabulary, glosses)
        limits.check_units(vocabulary)
        faults.raise_any()

        with writing_folder(folder, MANIFEST, own) as scratch:
            manifest["splits"] = {}
            for name, split in splits.items():
                manifest["splits"][name] = _write_split(scratch / name, folder, split, vocabulary, options)
            write_json(scratch / VOCABULARY, vocabulary.to_json())
            write_manifest(scratch, manifest)
    return list(summarize(splits, vocabulary, manifest["protocols"], options))


def _add_clips(splits: list[ReadSplit], options: PrepareOptions, open_files: ExitStack, faults: Faults) -> Manifest:
    """Find and check each row's features or video. Returns what the manifest says about them."""
    pose = add_features(splits, options, open_files, faults)
    features = [split.features for split in splits if split.features]
    return {
        "feature_width": common_width(features, faults),
        "extractor": common_extractor(features, faults),
        "step_rate": common_step_rate(features),
        "stride": options.stride,
        "frame_rate": add_videos(splits, options, faults) if options.videos else 0.0,
        "pose": pose.to_json(),
    }


def _replaceable_files(folder: Path, overwrite: bool) -> list[str]:
    """What an earlier `prepare` wrote there. Nothing else is ever touched."""
    if not (folder / MANIFEST).is_file():
        require_vacant(folder)
        return []
    own = own_files(folder, read_manifest(folder))
    if not overwrite:
        raise UserError(f"{folder}: already exists; add --overwrite to prepare it again, or choose another path")
    return own


def _write_split(
    prefix: Path, folder: Path, split: ReadSplit, vocabulary: Vocabulary, options: PrepareOptions
) -> dict[str, Any]:
    """Write the files PREFIX.*, which will end up in `folder`. Returns the split's entry in the manifest."""
    columns = split.annotations.columns
    kept = [column for column in COLUMNS if column in columns]
    for column in kept:
        write_lines(prefix.with_suffix(f".{column}"), columns[column])
    if "video" in columns:
        _write_spans(prefix.with_suffix(".clips.tsv"), columns)
    if split.videos:
        write_json(prefix.with_suffix(".videos"), split.videos)
        write_json(prefix.with_suffix(".recordings"), split.recordings)
    mt = {"foreign": split.mt.sources, "text": split.mt.targets}
    for side, suffix in MT_FILES.items() if split.mt else ():
        write_lines(prefix.with_suffix(f".{suffix}"), mt[side])
    entry, index = None, {"mt_sizes": np.maximum(*(vocabulary.count(lines, side) for side, lines in mt.items()))}
    if split.features:
        entry, clips = split.features.store(prefix.with_suffix(FEATURES_SUFFIX), folder, options.copy_features)
        index |= clips | (split.features.statistics() if prefix.name == "train" else {})
    prefix.with_suffix(".index").write_bytes(save(index))
    return {"rows": len(split.annotations), "columns": kept, "mt_pairs": len(split.mt), "features": entry}


def _write_spans(path: Path, columns: dict[str, list[str]]) -> None:
    fields = [name for name in ("id", "video", "start", "end") if name in columns]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, "excel-tab").writerows([fields, *zip(*(columns[name] for name in fields), strict=True)])
