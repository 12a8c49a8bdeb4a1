"""The feature extraction command."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import Faults, UserError
from .running import runs_model
from .shared import PATH, device_option, import_options, take

if TYPE_CHECKING:
    from ..corpora.annotations import Annotations, ImportOptions


@click.command()
@click.argument("model", type=PATH)
@click.argument("videos", type=PATH)
@click.argument("output", type=PATH)
@click.option("--table", type=PATH, help="Extract this table's rows, by id or by its video, start and end columns.")
@click.option("--split", help="Take only this split's rows. [default: all rows; train with --split-file]")
@import_options
@click.option("--copies", type=click.IntRange(0, 100), default=0, help="Augmented copies, besides the clean one.")
@click.option("--seed", type=click.IntRange(0), default=1, help="Of the augmentation.")
@click.option(
    "--precision", type=click.Choice(["fp32", "bf16"]), default="fp32", help="bf16 is faster, and rounds more."
)
@click.option("--num-shards", type=click.IntRange(1), default=1, help="Share the work among this many commands.")
@click.option("--shard-id", type=click.IntRange(0), help="This command's share, counted from 0.")
@device_option
@runs_model
def extract(
    model: Path,
    videos: Path,
    output: Path,
    table: Path | None,
    split: str | None,
    num_shards: int,
    shard_id: int | None,
    device: str | None,
    **given: Any,
) -> None:
    """Write the features of VIDEOS (a file, or a folder of files or frame folders) to the HDF5 file OUTPUT.

    MODEL is an extractor, or a pretrained image encoder's folder or Hub id. Run it again to resume.
    """
    from ..api.video_reading import videos_in
    from ..corpora.annotations import ImportOptions
    from ..corpora.importers import check_ids
    from ..corpora.videos import locate_videos
    from ..extractors.networks import NetworkExtractor
    from ..extractors.writing import Shard, write_features
    from ..nn.runtime import choose_device
    from ..saved.image_encoders import load_extractor

    if (shard_id is None and num_shards > 1) or (shard_id or 0) >= num_shards:
        raise UserError(f"--num-shards {num_shards} needs a --shard-id from 0 to {num_shards - 1}")
    if split and not table:
        raise UserError(f"--split {split} chooses among a table's rows; add --table")
    found, faults = videos_in(videos), Faults()
    if not found:
        raise UserError(f"{videos}: no video files or folders of frames there; check the path")
    if table:
        rows = _rows(table, split, given["format"], take(ImportOptions, given))
        check_ids(rows, faults)
        found = locate_videos(rows, {name: video.path for name, video in found.items()}, videos, faults)
    faults.raise_any()

    extractor = NetworkExtractor(load_extractor(model), choose_device(device))
    shard = Shard(shard_id or 0, num_shards)
    done = write_features(extractor, found, output, given["copies"], given["seed"], given["precision"], shard)
    if done.missing:
        click.echo(f"shard {shard.number} is done; {output} is written once the others add {done.missing:,} clips")
    elif done.new < len(found):
        others = "an earlier run" if num_shards == 1 else "other shards or an earlier run"
        click.echo(f"wrote {len(found):,} clips to {output}, {len(found) - done.new:,} from {others}")
    else:
        click.echo(f"wrote {len(found):,} clips to {output}")


def _rows(table: Path, split: str | None, format: str, options: "ImportOptions") -> "Annotations":
    """One file of features may serve all splits, since `prepare` takes from it only each split's ids."""
    from ..corpora.importers import import_annotations
    from ..corpora.selection import rows_of_split
    from ..data.table import split_named

    split = split or ("train" if options.split_file else None)
    if split is None:
        return import_annotations(table, "train", format, options)
    rows = import_annotations(table, split, format, options)
    return rows.select(rows_of_split(rows, split_named(split) or split))
