"""Finding and checking each row's video."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

from tqdm import tqdm

from ..data.recording import open_recording
from ..data.timeline import USUAL_RATE
from ..data.video import VIDEO_SUFFIXES, Video
from ..errors import Faults, UserError
from ..ids import NameIndex
from .annotations import Annotations
from .spans import parse_span

ALTERNATIVES = " | "  # between the videos of an ELAN file that does not say which is the signer's
FIRST_CAMERA = "/1"  # PHOENIX-2014 keeps a clip's frames in NAME/1
_FRAME_PATTERN = re.compile(r"(/\*(\.\w+)?|/%\d*d\.\w+|/)$")


class _Shelf:
    """The videos that are there, by the names that tables give them."""

    def __init__(self, available: dict[str, Path]) -> None:
        neighbours = Counter(name.rpartition("/")[0] for name in available)
        self._paths = {}
        for name, path in available.items():
            clip = name.removesuffix(FIRST_CAMERA)
            is_only_camera = clip != name and neighbours[clip] == 1 and clip not in available and path.is_dir()
            self._paths[clip if is_only_camera else name] = path
        self._index = NameIndex(self._paths)

    def fitting(self, name: str) -> list[Path]:
        for spelling in _spellings(name):
            if paths := [self._paths[found] for found in self._index.candidates(spelling)]:
                return [path for path in paths if path.name == PurePosixPath(name).name] or paths
        return []

    def why_not(self, name: str) -> str:
        hint = self._index.near_miss(_spellings(name)[-1])
        return f" ({hint})" if hint else ""


def _spellings(name: str) -> list[str]:
    name = _FRAME_PATTERN.sub("", name.replace("\\", "/"))
    stem = name.rpartition(".")[0] if name.lower().endswith(VIDEO_SUFFIXES) else name
    return list(dict.fromkeys([name, stem, stem.removesuffix(FIRST_CAMERA)]))


def locate_videos(annotations: Annotations, available: dict[str, Path], root: Path, faults: Faults) -> dict[str, Video]:
    """By id. A clip that is named by the row's id is taken whole; else the span of the video that the row names."""
    shelf, columns = _Shelf(available), annotations.columns
    videos: dict[str, Video] = {}
    claims: dict[Path, str] = {}
    for row, (name, place) in enumerate(zip(columns["id"], annotations.places, strict=True)):
        named, start, end = (columns[field][row] if field in columns else "" for field in ("video", "start", "end"))
        by_id, by_video = shelf.fitting(name), shelf.fitting(named) if named else []
        is_cut = bool(by_id) and (set(by_id).isdisjoint(by_video) if named else not start)
        wanted, paths = (name, by_id) if is_cut or not named else (named, by_video)
        if not paths and ALTERNATIVES in wanted:
            choices = wanted.split(ALTERNATIVES)
            problem = f"the file links {len(choices)} videos, {' and '.join(choices)}"
            faults.add(place, problem, "choose the signer's with --column video=PART_OF_ITS_NAME")
        elif not paths:
            faults.add(place, f"no video {wanted} in {root}{shelf.why_not(wanted)}", "give one video for each row")
        elif len(paths) > 1:
            faults.add(place, f"{paths[0]} and {paths[1]} both fit", "give one video for each row")
        elif not _are_one_name(wanted, rival := claims.setdefault(paths[0], wanted)):
            faults.add(place, f"{paths[0]} fits both {wanted} and {rival}", "give each its own video")
        elif is_cut or not (start or end):
            videos[name] = Video(paths[0], row=place)
        elif span := parse_span(start, end, place, faults):
            videos[name] = Video(paths[0], *span, row=place)
    return videos


def _are_one_name(first: str, second: str) -> bool:
    """`talk` and `videos/talk.mp4` are; `monday/talk` and `friday/talk` are not."""
    first, second = _spellings(first)[-1], _spellings(second)[-1]
    return first == second or bool(NameIndex([first]).candidates(second))


def usual_rate(videos: list[Video]) -> float:
    """The commonest frame rate among some of the files."""
    rates: Counter[float] = Counter()
    for video in videos[:: max(1, len(videos) // 50)]:
        try:
            if video.path.is_file():
                rates[float(max(1, round(open_recording(video.path).timeline.rate)))] += 1
        except UserError:
            continue  # count_frames reports it
    return rates.most_common(1)[0][0] if rates else USUAL_RATE


def count_frames(videos: list[Video], rate: float, faults: Faults) -> list[int]:
    """Of those that are sound."""
    counts = {}
    by_file = sorted(range(len(videos)), key=lambda row: videos[row].path)  # so that each is indexed once
    for row in tqdm(by_file, "checking videos", unit=" videos", disable=None, leave=False):
        with faults.collecting():
            counts[row] = len(videos[row].frame_numbers(rate))
    return [counts[row] for row in sorted(counts)]
