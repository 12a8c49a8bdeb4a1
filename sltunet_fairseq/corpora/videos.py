"""Finding and checking each row's video."""

from collections import Counter
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..data.video import USUAL_RATE, VIDEO_SUFFIXES, Video, timeline
from ..errors import Faults, UserError
from .annotations import Annotations
from .spans import parse_span


def locate_videos(annotations: Annotations, available: dict[str, Path], root: Path, faults: Faults) -> dict[str, Video]:
    """By id. A clip that is named by the row's id is taken whole; else the span of the video that the row names."""
    by_name: dict[str, list[Path]] = {}
    for name, path in available.items():
        parts = PurePosixPath(name).parts
        for depth in range(len(parts)):
            by_name.setdefault("/".join(parts[depth:]), []).append(path)
    videos, columns = {}, annotations.columns
    for row, (name, place) in enumerate(zip(columns["id"], annotations.places, strict=True)):
        named, start, end = (columns[field][row] if field in columns else "" for field in ("video", "start", "end"))
        stem = named[: named.rindex(".")] if named.lower().endswith(VIDEO_SUFFIXES) else named
        is_cut = name in by_name and stem != name and bool(stem or not start)
        paths = by_name.get(name if is_cut else stem or name, [])
        if len(paths) != 1:
            problem = f"{paths[0]} and {paths[1]} both fit" if paths else f"no video {stem or name} in {root}"
            faults.add(place, problem, "give one video for each row")
        elif is_cut or not (start or end):
            videos[name] = Video(paths[0])
        elif span := parse_span(start, end, place, faults):
            videos[name] = Video(paths[0], *span)
    return videos


def usual_rate(videos: list[Video]) -> float:
    """The commonest frame rate among some of the files."""
    rates: Counter[float] = Counter()
    for video in videos[:: max(1, len(videos) // 50)]:
        try:
            if video.path.is_file():
                rates[float(round(timeline(video.path).rate))] += 1
        except UserError:
            continue  # count_frames reports it
    return rates.most_common(1)[0][0] if rates else USUAL_RATE


def count_frames(videos: list[Video], rate: float, faults: Faults) -> list[int]:
    counts = []
    for video in tqdm(videos, "checking videos", unit=" videos", disable=None, leave=False):
        with faults.collecting():
            counts.append(len(video.frame_numbers(rate)))
    return counts
