"""From the user's files to one checked, trainable folder."""

import csv
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from ..data.manifest import COLUMNS, MANIFEST, MT_FILES, VOCABULARY, own_files, read_manifest, write_manifest
from ..errors import Faults, UserError
from ..files import write_json, write_lines
from ..metrics.protocols import default_protocols
from ..text.learn import learn_vocabulary
from ..text.vocabulary import Vocabulary
from ..writing import require_vacant, writing_folder
from .features import common_extractor, common_width
from .splits import PrepareOptions, ReadSplit, SplitFiles, add_videos, read_split, require_trainable
from .summary import describe_mt_overlap, describe_overlap, describe_split


def prepare(folder: Path, files: dict[str, SplitFiles], options: PrepareOptions, overwrite: bool = False) -> list[str]:
    """Check everything, then write `folder`. Returns the summary's lines."""
    own = _replaceable_files(folder, overwrite)
    faults, splits = Faults(), {}
    with ExitStack() as open_files:
        for name, given in files.items():
            with faults.collecting():
                splits[name] = read_split(name, given, options, open_files, faults)
        frame_rate = add_videos(list(splits.values()), options, faults) if options.videos else 0.0
        features = [split.features for split in splits.values() if split.features]
        width, extractor = common_width(features, faults), common_extractor(features, faults)
        faults.raise_any()
        require_trainable(splits)
        train = splits["train"]
        glosses, texts = (train.annotations.columns.get(side, []) for side in ("gloss", "text"))
        manifest: dict[str, Any] = {
            "feature_width": width,
            "extractor": extractor,
            "stride": options.stride,
            "frame_rate": frame_rate,
            "pose": asdict(options.pose),
            "protocols": default_protocols(texts or train.mt[1], options.protocol or train.annotations.protocol),
        }
        vocabulary = options.vocabulary or learn_vocabulary(
            glosses, texts, train.mt if train.mt[0] else (), options.vocab_size
        )
        with writing_folder(folder, MANIFEST, own) as scratch:
            manifest["splits"] = {
                name: _write_split(scratch / name, folder, split, vocabulary, width, options.copy_features)
                for name, split in splits.items()
            }
            write_json(scratch / VOCABULARY, vocabulary.to_json())
            write_manifest(scratch, manifest)
    return _summary(splits, vocabulary, manifest, options)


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
    prefix: Path, folder: Path, split: ReadSplit, vocabulary: Vocabulary, width: int, copy: bool
) -> dict[str, Any]:
    columns = split.annotations.columns
    kept = [column for column in COLUMNS if column in columns]
    for column in kept:
        write_lines(prefix.with_suffix(f".{column}"), columns[column])
    if "video" in columns:
        with prefix.with_suffix(".clips.tsv").open("w", encoding="utf-8", newline="") as file:
            fields = [name for name in ("id", "video", "start", "end") if name in columns]
            csv.writer(file, "excel-tab").writerows([fields, *zip(*(columns[name] for name in fields), strict=True)])
    if split.videos:
        write_json(prefix.with_suffix(".videos"), split.videos)
    sizes = []
    for (side, suffix), lines in zip(MT_FILES.items(), split.mt, strict=True):
        sizes.append(vocabulary.count(lines, side))
        if lines:
            write_lines(prefix.with_suffix(f".{suffix}"), lines)
    entry, index = None, {"mt_sizes": np.maximum(*sizes)}
    if split.features:
        entry, clips = split.features.store(prefix.with_suffix(".features"), folder, copy)
        index |= clips | (split.features.statistics(width) if prefix.name == "train" else {})
    prefix.with_suffix(".index").write_bytes(save(index))
    return {"rows": len(split.annotations), "columns": kept, "mt_pairs": len(split.mt[0]), "features": entry}


def _summary(
    splits: dict[str, ReadSplit], vocabulary: Vocabulary, manifest: dict[str, Any], options: PrepareOptions
) -> list[str]:
    lines = [f"vocabulary {vocabulary.fingerprint}; scored by {' and '.join(manifest['protocols'].values())}"]
    train = splits["train"]
    for name, split in splits.items():
        lines.append(
            f"{name}: {len(split.annotations):,} rows" + (f", {len(split.mt[0]):,} MT pairs" if split.mt[0] else "")
        )
        details = list(describe_split(split.annotations, split.features, vocabulary, options.stride))
        if split.features and split.features.in_place and not options.copy_features:
            details.append(f"features are read from {split.features.path}, which must stay as it is")
        if name != "train":
            details += describe_overlap((split.annotations, split.features), (train.annotations, train.features))
            details += describe_mt_overlap(split.annotations, train.mt[1])
        lines += [f"  {detail}" for detail in details]
    return lines
