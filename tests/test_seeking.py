"""A span holds the frames that a player shows, whatever the container and codec. Each frame shows its own number."""

import os
import random
import shutil
from fractions import Fraction

import numpy as np
import pytest
from helpers import ROOT, sltunet
from PIL import Image

from sltunet_fairseq.corpora.annotations import Annotations, ImportOptions
from sltunet_fairseq.corpora.importers import import_annotations
from sltunet_fairseq.corpora.videos import count_frames, locate_videos
from sltunet_fairseq.data import playback
from sltunet_fairseq.data.video import Video, find_videos
from sltunet_fairseq.errors import Faults, UserError

av, videos = pytest.importorskip("av"), pytest.importorskip("videos")
CASES = ROOT / "tests/cases"
CODECS = {
    "h264": ("libx264", {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}),
    "open-gop": ("libx264", {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}),
    "intra-refresh": ("libx264", {"x264-params": "intra-refresh=1:scenecut=0"}),
    "hevc": ("libx265", {"preset": "ultrafast", "x265-params": "qp=10:log-level=none:pools=none:frame-threads=1"}),
    "mpeg2": ("mpeg2video", {"bf": "2", "sc_threshold": "1000000000"}),
    "mpeg4": ("mpeg4", {"bf": "2", "sc_threshold": "1000000000"}),
    "vp9": ("libvpx-vp9", {"cpu-used": "8", "deadline": "realtime"}),
    "wmv2": ("wmv2", {}),
    "flv": ("flv", {}),
    "ffv1": ("ffv1", {}),
}
WITH_TIMES = {
    "mp4": "h264 open-gop intra-refresh hevc mpeg4 vp9",
    "mov": "h264",
    "mkv": "open-gop hevc ffv1",
    "avi": "h264 open-gop mpeg4",
    "ts": "open-gop hevc mpeg2",
    "m2ts": "h264",
    "wmv": "wmv2 mpeg4",
    "nut": "mpeg4",
}
WITH_FEW_TIMES = {"mpg": "mpeg2 mpeg4 open-gop", "vob": "mpeg2"}
OTHERS = {"webm": "vp9", "flv": "flv h264", "mxf": "mpeg2", "h264": "open-gop", "hevc": "hevc", "m2v": "mpeg2"}
COUNT = 100


def kinds(*tables):
    return [f"{codec}.{suffix}" for table in tables for suffix, codecs in table.items() for codec in codecs.split()]


def written(folder, kind, ticks=range(COUNT), **options):
    codec, settings = CODECS[kind.partition(".")[0]]
    return videos.write_numbered(folder / kind, codec, ticks, settings, size=(64, 64), **options)


def shown(video, rate=25, halves=2):
    distinct, order = np.unique(video.frame_numbers(rate), return_inverse=True)
    return np.array([videos.number_in(frame, halves) for frame in video.frames(distinct, 32)])[order].tolist()


def decoded_from_the_start(path):
    with av.open(str(path)) as container:
        return [videos.number_in(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def assert_spans(path, on_screen, rate=25, first_tick=0):
    """`on_screen` has the frame at each tick. The spans come in no order, so most need a seek."""
    starts = random.Random(1).sample(range(len(on_screen) - 12), 12)
    for start in [*starts, 0, len(on_screen) - 12]:
        span = Video(path, (first_tick + start) / rate, (first_tick + start + 12) / rate)
        assert shown(span, rate) == list(on_screen[start : start + 12])


@pytest.mark.parametrize("kind", kinds(WITH_TIMES, WITH_FEW_TIMES, OTHERS))
def test_spans_equal_decoding_from_the_start(tmp_path, kind):
    rate = 25 if kind.endswith("mxf") else Fraction(30000, 1001)
    path = written(tmp_path, kind, rate=rate)
    assert shown(Video(path), round(rate)) == decoded_from_the_start(path) == list(range(COUNT))
    assert_spans(path, range(COUNT), float(rate))
    assert list(find_videos(tmp_path).values()) == [path]


@pytest.mark.parametrize("kind", kinds(WITH_TIMES, WITH_FEW_TIMES))
def test_times_count_from_the_start_of_the_sound(tmp_path, kind):
    path = written(tmp_path, kind, range(25, 25 + COUNT), sound_from=0)
    assert_spans(path, range(COUNT), first_tick=25)


@pytest.mark.parametrize("kind", ["h264.mp4", "open-gop.mkv", "mpeg2.ts", "mpeg2.mpg", "h264.flv"])
def test_a_clock_that_starts_late(tmp_path, kind):
    assert_spans(written(tmp_path, kind, range(900, 900 + COUNT)), range(COUNT))


@pytest.mark.parametrize("kind", kinds(WITH_TIMES))
def test_a_variable_rate_keeps_each_frame_until_the_next(tmp_path, kind):
    lengths = [*random.Random(2).choices([1, 1, 1, 2, 5, 20], k=COUNT // 2), *[1] * 4]
    path = written(tmp_path, kind, np.cumsum([0, *lengths[:-1]]).tolist())
    assert_spans(path, np.arange(len(lengths)).repeat(lengths).tolist())


@pytest.mark.parametrize("cut", [1, 3, 11, 30])
def test_an_edit_list_hides_frames(tmp_path, cut):
    assert_spans(written(tmp_path, "open-gop.mp4", range(-cut, COUNT - cut)), range(cut, COUNT))


@pytest.mark.parametrize("kind", ["open-gop.ts", "mpeg2.ts", "mpeg2.mpg"])
def test_broadcasts_that_were_joined_or_begin_anywhere(tmp_path, kind):
    path = written(tmp_path, kind)
    whole, block = path.read_bytes(), 188 if kind.endswith("ts") else 2048
    path.write_bytes(whole + whole)
    assert_spans(path, list(range(COUNT)) * 2)
    path.write_bytes(whole[len(whole) // block // 3 * block :])
    assert shown(Video(path)) == decoded_from_the_start(path)


def test_lost_packets_spoil_only_their_own_spans(tmp_path):
    path = written(tmp_path, "h264.ts")
    with av.open(str(path)) as container:
        lost = [packet.pos for packet in container.demux(video=0)][53]
    path.write_bytes(path.read_bytes()[:lost] + path.read_bytes()[lost + 188 :])
    assert shown(Video(path, 3.2, 3.68)) == list(range(80, 92))
    with pytest.raises(UserError, match="damaged"):
        shown(Video(path, 2, 2.48))


def test_spans_in_turn_decode_each_frame_once(tmp_path, monkeypatch):
    path = videos.write_numbered(tmp_path / "talk.mp4", "libx264", range(400), {"g": "999", "sc_threshold": "0"})
    decoded, decode = [], playback._decode
    monkeypatch.setattr(playback, "_decode", lambda *given: (decoded.append(1) or f for f in decode(*given)))
    for start in range(0, 400, 20):
        assert shown(Video(path, start / 25, (start + 10) / 25)) == list(range(start, start + 10))
    assert len(decoded) <= 400


def located(rows, folder):
    faults = Faults()
    found = locate_videos(rows, find_videos(folder), folder, faults)
    count_frames(list(found.values()), 25, faults)
    faults.raise_any()
    return found


def rows_of(*rows):
    annotations = Annotations(ROOT)
    for number, row in enumerate(rows, 2):
        annotations.add(f"rows.tsv, line {number}", dict(zip(("id", "video", "start", "end"), row, strict=False)))
    return annotations


@pytest.mark.parametrize(
    ("case", "firsts"),
    [
        ("video-starts-after-sound", [25, 50]),
        ("video-palette-avi", [0, 12]),
        ("video-open-gop", [5, 22, 60]),
        ("video-avi-b-frames", [10, 46, 30, 60]),
    ],
)
def test_reported_cases(case, firsts):
    rows = import_annotations(CASES / case / "rows.tsv", "train", "auto", ImportOptions())
    spans = list(located(rows, CASES / case / "videos").values())
    assert [shown(span, halves=1) for span in spans[::-1]] == [list(range(first, first + 12)) for first in firsts[::-1]]


@pytest.mark.parametrize("table", ["with-suffix.tsv", "with-folder.tsv"])
def test_ids_with_a_suffix_or_folder(tmp_path, table):
    case = CASES / "ids-with-suffix-or-folder"
    splits = ["--train", case / table, "--dev", case / table]
    assert "12 to 16 frames" in sltunet("prepare", tmp_path / "data", splits, "--videos", case / "videos")


def write_frames(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        Image.fromarray(videos.numbered(number)).save(folder / f"images{number:04}.png")
    return folder


@pytest.mark.parametrize("layout", ["train/{}", "train/{}/1", "{}"])
@pytest.mark.parametrize("row", [("{}",), ("train/{}",), ("1", "{}/1/*.png"), ("x", "train/{}/*.png"), ("x", "{}/")])
def test_other_toolkits_frame_folders(tmp_path, layout, row):
    folder = write_frames(tmp_path / layout.format("01April-1"), 2)
    write_frames(tmp_path / layout.format("01April-2"), 2)
    (video,) = located(rows_of([cell.format("01April-1") for cell in row]), tmp_path).values()
    assert video == Video(folder)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "talk", 0, 1), ("b", "talk", 3, 9)], r"rows\.tsv, line 3: .*ends at 9 s, but the video at 4\.00 s"),
        ([("a", "talk", 4.2, 4.5)], r"rows\.tsv, line 2: .*holds no frame"),
        ([("a", "talk", "00:00:01:12", "00:00:02:00")], "is no span"),
        ([("Talk",)], "letter case"),
        ([("monday/talk",), ("friday/talk",)], "fits both"),
        ([("twice",)], "both fit"),
    ],
)
def test_rows_that_fit_no_video_are_named(tmp_path, rows, message):
    for name in ("talk.mp4", "twice.mp4", "twice.mov"):
        shutil.copy(CASES / "video-open-gop/videos/talk.mp4", tmp_path / name)
    assert located(rows_of(("twice.mov",)), tmp_path) == {"twice.mov": Video(tmp_path / "twice.mov")}
    with pytest.raises(UserError, match=message):
        located(rows_of(*rows), tmp_path)


def test_a_fingerprint_follows_the_content(tmp_path):
    file, folder = tmp_path / "talk.avi", write_frames(tmp_path / "frames", 5)
    file.write_bytes(bytes(3_000_000))
    before, dates = [Video(file).fingerprint(), Video(folder).fingerprint()], file.stat()
    copies = shutil.copy(file, tmp_path / "copy.avi"), shutil.copytree(folder, tmp_path / "copy")
    assert [Video(copy, 1, 2).fingerprint() for copy in copies] == before
    file.write_bytes(bytes(1_500_000) + b"\1" * 100_000 + bytes(1_400_000))
    os.utime(file, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    Image.fromarray(videos.numbered(7)).save(folder / "images0002.png")
    assert {Video(file).fingerprint(), Video(folder).fingerprint()}.isdisjoint(before)
