"""SubRip and WebVTT files as annotations."""

import shutil
import tempfile
from pathlib import Path

import pysubs2
import pytest
from helpers import ROOT, sltunet
from hypothesis import given, settings
from hypothesis import strategies as st

from sltunet_fairseq.corpora.annotations import ImportOptions
from sltunet_fairseq.corpora.subtitles import read_subtitles
from sltunet_fairseq.errors import UserError

SRT = """1
00:00:00,400 --> 00:00:00,880 X1:10 X2:20 Y1:10 Y2:20
{\\an8}<i>Rain</i> is
<font color="#ffff00">coming</font>

2
00:00:01,000 --> 00:00:01,100

3
00:00:01,200 --> 00:00:01,680
- ANNA: Is 1 < 2 & 3 > 2?
- From 10:00:00.000 to 11:00:00.000 in
2024
"""
VTT = """WEBVTT - a title
Kind: captions

STYLE
::cue { color: yellow }

NOTE checked at 00:00.100 and 00:00.200

first
00:00.400 --> 00:00.880 align:start position:10%
<v.loud Anna Lee><c.yellow>Rain</c> is
<ruby>coming<rt>soon</rt></ruby></v>

NOTE
This is no text.

00:01.000 --> 00:01.100

the last cue
00:00:01.200 --> 00:00:01.680
&gt;&gt; Is 1 &lt; 2 <00:01.300>&amp; 3 <00:01.400>&gt;&nbsp;2?
From 10:00:00.000 to 11:00:00.000 in
2024

NOTE the end
"""
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
    "more empty lines": lambda text: "\n" + text.replace("\n\n", "\n\n\n") + "\n\n",
    "no last line end": str.rstrip,
}


def read(path, **columns):
    return read_subtitles(path, "train", ImportOptions(columns))


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("name", "text"), [("talk.en.srt", SRT), ("talk.VTT", VTT)], ids=["srt", "vtt"])
def test_only_the_words_are_text(tmp_path, name, text, saved):
    (tmp_path / name).write_bytes(SAVED[saved](text).encode())
    assert read(tmp_path / name).columns == {
        "id": ["talk.00000", "talk.00002"],
        "text": ["Rain is coming", "Is 1 < 2 & 3 > 2? From 10:00:00.000 to 11:00:00.000 in 2024"],
        "video": ["talk", "talk"],
        "start": ["0.4", "1.2"],
        "end": ["0.88", "1.68"],
    }


def test_prepare_takes_the_spans_from_the_recording_beside_them(tmp_path):
    pytest.importorskip("av")
    folder = shutil.copytree(ROOT / "tests/cases/video-open-gop/videos", tmp_path / "broadcasts")
    (folder / "talk.en.vtt").write_text(VTT)
    summary = sltunet("prepare", tmp_path / "data", "--train", folder, "--dev", folder, "--videos", folder)
    assert "12 to 12 frames" in summary
    assert (tmp_path / "data/train.text").read_text().startswith("Rain is coming\n")


def test_rolling_captions_give_each_line_once(tmp_path):
    (tmp_path / "talk.vtt").write_text(
        "WEBVTT\n\n00:00.000 --> 00:01.000\n \nrain<00:00.500><c> is</c>\n\n00:01.000 --> 00:01.010\nrain is\n \n\n"
        "00:01.010 --> 00:02.000\nrain is\ncoming<00:01.500><c> soon</c>\n"
    )
    assert read(tmp_path / "talk.vtt").columns["text"] == ["rain is", "coming soon"]


def test_a_folder_with_two_languages(tmp_path):
    (tmp_path / "news").mkdir()
    for name in ("news/day.one.en.srt", "news/day.one.pt-BR.srt", "news/day.one.MP4", "2020.01.02.en.srt"):
        (tmp_path / name).write_text(SRT)
    with pytest.raises(UserError, match="--column text=LANGUAGE"):
        read(tmp_path)
    assert read(tmp_path, text="en").columns["video"] == ["2020.01.02"] * 2 + ["news/day.one"] * 2
    with pytest.raises(UserError, match=r"NAME\.fr\.srt"):
        read(tmp_path, text="fr")


def test_broken_times_name_their_line(tmp_path):
    (tmp_path / "talk.srt").write_text(SRT.replace("00:00:01,680", "soon"))
    with pytest.raises(UserError, match=r"talk\.srt, line 10"):
        read(tmp_path / "talk.srt")


LINES = st.lists(st.sampled_from(["süß", "12", "NOTE it", "a, b.", "下雨"]), min_size=1, max_size=3)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 10**7), LINES, min_size=1, max_size=5), st.sampled_from(["srt", "vtt"]))
def test_what_pysubs2_writes_is_read_back(cues, format):
    written = pysubs2.SSAFile()
    written.extend(pysubs2.SSAEvent(start, start + 500, text=r"\N".join(lines)) for start, lines in cues.items())
    with tempfile.TemporaryDirectory() as folder:
        written.save(f"{folder}/talk.{format}")
        found = read(Path(folder)).columns
    assert found["text"] == [" ".join(cues[start]) for start in sorted(cues)]
    assert found["start"] == [str(start / 1000) for start in sorted(cues)]
