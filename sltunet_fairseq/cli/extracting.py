"""The feature extraction command."""

from pathlib import Path
from typing import Any

import click

from ..errors import Faults, UserError
from .running import runs_model
from .shared import PATH, device_option, import_options, take


@click.command()
@click.argument("model", type=PATH)
@click.argument("videos", type=PATH)
@click.argument("output", type=PATH)
@click.option("--table", type=PATH, help="Extract this table's rows, by id or by its video, start and end columns.")
@click.option("--split", default="train", help="The split to take, where one file holds all (CSL-Daily, DGS3-T).")
@import_options
@click.option("--copies", type=click.IntRange(0, 100), default=0, help="Augmented copies, besides the clean one.")
@click.option("--seed", type=click.IntRange(0), default=1, help="Of the augmentation.")
@click.option(
    "--precision", type=click.Choice(["fp32", "bf16"]), default="fp32", help="bf16 is faster, and rounds more."
)
@device_option
@runs_model
def extract(
    model: Path,
    videos: Path,
    output: Path,
    table: Path | None,
    split: str,
    format: str,
    device: str | None,
    **given: Any,
) -> None:
    """Write the features of VIDEOS (a file, or a folder of files or frame folders) to the HDF5 file OUTPUT.

    Run it again to resume.
    """
    from ..api.video_reading import videos_in
    from ..corpora.annotations import ImportOptions
    from ..corpora.importers import check_ids, import_annotations
    from ..corpora.videos import count_frames, locate_videos
    from ..extractors.streaming import as_extractor
    from ..extractors.writing import write_features
    from ..nn.runtime import choose_device
    from ..saved.model_files import load_model

    saved, found, faults = load_model(model), videos_in(videos), Faults()
    extractor = as_extractor(saved.extractor or saved).to(choose_device(device))
    card = (saved.extractor or saved).card
    if not found:
        raise UserError(f"{videos}: no video files or folders of frames there; check the path")
    if table:
        options = take(ImportOptions, given)
        rows = import_annotations(table, split, format, options)
        check_ids(rows, faults)
        found = locate_videos(rows, {name: video.path for name, video in found.items()}, videos, faults)
    count_frames(list(found.values()), card.signs.frame_rate, faults)  # finds most broken files before hours are spent
    faults.raise_any()
    new = write_features(extractor, card, found, output, given["copies"], given["seed"], given["precision"])
    click.echo(
        f"wrote {len(found):,} clips to {output}"
        + (f", {len(found) - new:,} from an earlier run" if new < len(found) else "")
    )
