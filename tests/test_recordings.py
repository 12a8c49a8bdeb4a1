"""Whole recordings: their times, given and found spans, and the files that are written."""

import csv
import json
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from helpers import ROOT, prepare_toy, sltunet
from hypothesis import given
from hypothesis import strategies as st
from pose_corpus import save, signed
from test_pose_model import pose_run  # noqa: F401

import sltunet_fairseq
from sltunet_fairseq import GlossSpan, Translation, UserError, write_results
from sltunet_fairseq.corpora.cues import read_cues
from sltunet_fairseq.corpora.eaf import Document, Span
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.saved.bounds import learn_bounds
from sltunet_fairseq.saved.model_files import load_model, rewrite_card
from sltunet_fairseq.timeline.given_spans import read_spans
from sltunet_fairseq.timeline.motion import Motion
from sltunet_fairseq.timeline.segmenter import find_sentences

RATE, CASES = 5, ROOT / "tests/cases"


def write_talk(toy, path, count=6):
    """The toy corpus's first dev sentences, with rests around them. Returns their clips and spans."""
    rng, parts, spans = np.random.default_rng(0), [], []
    with h5py.File(toy / "dev.h5") as file:
        clips = [file[f"dev-{number}"][()] for number in range(count)]
    for clip in clips:
        parts.append(rng.normal(0, 0.02, (rng.integers(10, 25), clip.shape[1])))
        start = sum(map(len, parts))
        spans.append((start / RATE, (start + len(clip)) / RATE))
        parts += [clip, rng.normal(0, 0.02, (8, clip.shape[1]))]
    np.save(path, np.concatenate(parts).astype(np.float32))
    return clips, spans


@pytest.fixture
def talk(toy, model, tmp_path):
    clips, spans = write_talk(toy, tmp_path / "talk.npy")
    return tmp_path / "talk.npy", spans, sltunet_fairseq.load(model).translate(clips)


def decoded(*parts):
    return [json.loads(line) for line in sltunet("translate", *parts, "--json").splitlines()]


def times(results):
    return [(result["start_seconds"], result["end_seconds"]) for result in results]


def test_a_rate_gives_seconds_and_without_one_they_are_refused(toy, model, talk, tmp_path):
    first = decoded(model, toy / "dev.h5", "--frame-rate 5")[0]
    assert times([first]) == [(0, first["glosses"][-1]["end"] / 5)]
    assert times(first["glosses"]) == [(span["start"] / 5, span["end"] / 5) for span in first["glosses"]]
    assert "start_seconds" not in decoded(model, toy / "dev.h5")[0]
    assert "--frame-rate" in sltunet("translate", model, talk[0], "--segment", fails=True)
    assert "is no rate" in sltunet("translate", model, talk[0], "--segment --frame-rate nan", fails=True)

    with h5py.File(tmp_path / "talk.h5", "w") as file:  # as `extract` writes it
        file["talk"], file.attrs["step_rate"] = np.load(talk[0]), RATE
    assert decoded(model, tmp_path / "talk.h5", "--segment") == decoded(model, talk[0], "--segment --frame-rate 5")
    assert "states 5 steps" in sltunet("translate", model, tmp_path / "talk.h5", "--frame-rate 25", fails=True)


@pytest.mark.parametrize("is_extracted", [False, True])
def test_the_rate_of_prepared_arrays_reaches_the_model(toy, model, talk, tmp_path, is_extracted):
    if is_extracted:
        toy = shutil.copytree(toy, tmp_path / "toy")
        for path in toy.glob("*.h5"):
            with h5py.File(path, "a") as file:
                file.attrs["step_rate"] = RATE
    prepare_toy(toy, tmp_path / "data", "" if is_extracted else "--frame-rate 5")
    model, card = shutil.copytree(model, tmp_path / "model"), load_model(model).card
    card.signs = SignFormat.of(Corpus(tmp_path / "data"))
    rewrite_card(model, card)
    assert times(decoded(model, talk[0], "--segment")) == talk[1]
    assert "learnt from 5" in sltunet("translate", model, talk[0], "--segment --frame-rate 25", fails=True)


def test_found_spans_are_the_sentences(model, talk):
    path, spans, texts = talk
    results = decoded(model, path, "--segment --frame-rate 5")
    assert [result["text"] for result in results] == texts
    assert times(results) == spans
    for result in results:
        assert result["glosses"][0]["start_seconds"] == result["start_seconds"]
        assert result["glosses"][-1]["end_seconds"] == result["end_seconds"]


@pytest.mark.parametrize("noise", [0, 0.02, 1])
def test_nothing_is_written_for_a_recording_without_signing(model, tmp_path, noise):
    np.save(tmp_path / "empty.npy", 1 + np.random.default_rng(0).normal(0, noise, (300, 24)))
    assert sltunet("translate", model, tmp_path / "empty.npy", "--segment --frame-rate 5") == ""


@pytest.mark.parametrize("suffix", [".srt", ".vtt", ".tsv", ".eaf"])
def test_each_written_file_gives_its_spans_back(model, talk, tmp_path, suffix):
    path, spans, texts = talk
    (tmp_path / "spans.csv").write_text("\ufeffMy talk\r\nStart;End\r\n" + "".join(f"{a};{b}\r\n" for a, b in spans))
    output = tmp_path / f"out{suffix}"
    assert sltunet("translate", model, path, "--frame-rate 5 --spans", tmp_path / "spans.csv", "-o", output) == ""
    tier = "--tier sltunet-sentences" if suffix == ".eaf" else ""
    results = decoded(model, path, "--frame-rate 5 --spans", output, tier)
    assert (times(results), [result["text"] for result in results]) == (spans, texts)
    assert texts[0] in output.read_text()


def write_pose_talk(path, rate=25):
    """Two sentences with a rest between them, after a minute of an empty room."""
    pose = signed(["UP", "IN", "DOWN", "OUT"], np.random.default_rng(0), rate)
    frames, half = np.ma.getdata(pose.body.data), len(pose.body.data) // 2
    shown = [0] * 62 * rate + [*range(half)] + [half - 1] * 3 * rate + [*range(half, 2 * half)] + [-1] * rate
    confidence = pose.body.confidence[shown]
    confidence[: 60 * rate] = 0
    pose.body = type(pose.body)(rate, frames[shown], confidence)
    return save(pose, path), [(62, 62.96), (65.96, 66.92)]


@pytest.mark.parametrize("rate", [25, 50])
def test_a_pose_file_at_any_rate(pose_run, tmp_path, rate):  # noqa: F811
    path, spans = write_pose_talk(tmp_path / "talk.pose", rate)
    model = sltunet_fairseq.load(pose_run / "run")
    np.testing.assert_allclose(times(decoded(pose_run / "run", path, "--segment")), spans, atol=0.2)
    alone = model.decode([sltunet_fairseq.Segment(path, *span) for span in spans])
    together = model.decode_recording(path, spans)
    assert [each.text for each in together] == [each.text for each in alone] == ["go up in", "go down out"]


def write_video_talk(model, folder):
    """A model that carries a random extractor, and a video of two sentences. Returns also their spans."""
    hub, videos = pytest.importorskip("transformers"), pytest.importorskip("videos")
    hub.ResNetModel(hub.ResNetConfig(embedding_size=8, hidden_sizes=[24], depths=[1])).save_pretrained(folder / "cnn")
    hub.ConvNextImageProcessor(size={"shortest_edge": 24}).save_pretrained(folder / "cnn")
    sltunet("export", model, folder / "model", "--extractor", folder / "cnn")
    frames = videos.signed("A B C D E F G H REST", 3)
    shown = [-1] * 50 + [*range(24)] + [-1] * 50 + [*range(23, -1, -1)] + [-1] * 25
    return folder / "model", videos.write_video(folder / "talk.mp4", frames[shown]), [(2, 2.96), (4.96, 5.92)]


def test_a_video_and_its_features_carry_the_same_times(model, tmp_path):
    model, video, spans = write_video_talk(model, tmp_path)
    sltunet("translate", model, video, "--segment -o", tmp_path / "talk.eaf")
    assert Document(tmp_path / "talk.eaf").videos[0].name == "talk.mp4"
    sltunet("extract", tmp_path / "cnn", video, tmp_path / "talk.h5")
    flags = "--tier sltunet-sentences --spans", tmp_path / "talk.eaf"
    from_video, from_features = decoded(model, video, *flags), decoded(model, tmp_path / "talk.h5", *flags)
    np.testing.assert_allclose(times(from_video), spans, atol=0.2)
    assert [each["text"] for each in from_video] == [each["text"] for each in from_features]
    assert times(from_video) == times(from_features)


def test_a_version_1_model_reads_a_recording(talk):
    results = decoded(ROOT / "tests/stored/v1/model", talk[0], "--segment --frame-rate 5")
    assert times(results) == talk[1]


def test_a_long_input_is_never_one_sentence_in_silence(data, model, talk, tmp_path, caplog):

    model, saved = shutil.copytree(model, tmp_path / "model"), load_model(model)
    train = Corpus(data).split("train")
    saved.card.bounds = learn_bounds(train, saved.card.vocabulary, saved.card.tasks)
    rewrite_card(model, saved.card)
    assert "--segment" in sltunet("translate", model, talk[0], fails=True)
    assert len(sltunet("translate", model, talk[0], "--allow-long").splitlines()) == 1
    results = decoded(model, talk[0], "--segment --frame-rate 5 --min-pause 100")
    assert max(end - start for start, end in times(results)) * RATE <= train.features.longest.max() + 1e-6

    np.save(tmp_path / "hour.npy", np.ones((18_000, 24), np.float32))
    assert "--segment" in sltunet("translate", model, tmp_path / "hour.npy", fails=True)

    saved.card.bounds = {}  # as in format version 1
    rewrite_card(model, saved.card)
    sltunet("translate", model, talk[0], "--frame-rate 5")
    assert "--segment" in caplog.text


def test_bad_requests_are_refused_and_write_nothing(toy, model, talk, tmp_path):
    table, output = tmp_path / "spans.tsv", tmp_path / "out.srt"

    def refusal(*flags, recording=talk[0]):
        return sltunet("translate", model, recording, "--frame-rate 5", *flags, fails=True)

    for rows, problem in (("3\t2", "line 2: the span"), ("1\t2\n900\t901", "line 3"), ("", "no spans")):
        table.write_text(f"start\tend\n{rows}\n")
        assert problem in refusal("--spans", table, "-o", output)
    assert "31 clips" in refusal("--segment -o", output, recording=toy / "dev.h5")
    assert "31 inputs" in refusal("-o", output, recording=toy / "dev.h5")
    assert "keep one" in refusal("--segment --spans", table)
    assert "use one of .srt" in refusal("--segment -o", tmp_path / "out.doc")
    assert "is an input" in refusal("--overwrite --spans", table, "-o", table)
    assert not output.exists()
    output.write_text("corrected by hand")
    assert "--overwrite" in refusal("--segment -o", output)
    assert output.read_text() == "corrected by hand"


def result(text, start=1.0, end=2.0):
    return Translation("a", text, -1.0, [], [GlossSpan(text, 0, 1, start, end)], start, end)


@pytest.mark.parametrize(
    "text", ["<b>a</b> & <unk> &amp;", r"{\an8}a \N b {c}", "00:00:01,000 --> 00:00:02,000", '"天" x']
)
def test_text_stays_text(tmp_path, text):
    for suffix in ("srt", "vtt", "eaf", "tsv", "jsonl"):
        write_results([result(text)], tmp_path / f"out.{suffix}")
    for suffix in ("srt", "vtt"):
        (cue,) = read_cues(tmp_path / f"out.{suffix}")
        assert (cue.start, cue.end, cue.text[0].replace("\u2060", "")) == (1000, 2000, text)

    assert [span.value for span in Document(tmp_path / "out.eaf").spans("sltunet-glosses")] == [text]
    assert next(csv.DictReader((tmp_path / "out.tsv").read_text().splitlines(), delimiter="\t"))["text"] == text
    assert json.loads((tmp_path / "out.jsonl").read_text())["text"] == text


def test_a_spreadsheet_runs_no_output(tmp_path):
    write_results([result("=1+1"), result("- bye")], tmp_path / "out.tsv")
    assert [line.split("\t")[3] for line in (tmp_path / "out.tsv").read_text().splitlines()] == [
        "text",
        "'=1+1",
        "- bye",
    ]


def test_a_new_elan_file_links_its_video_and_has_no_overlaps(tmp_path):
    write_results([result("a"), result("b", 1.5, 3)], tmp_path / "out/talk.eaf", tmp_path / "my talk.mp4")
    root, document = ElementTree.parse(tmp_path / "out/talk.eaf"), Document(tmp_path / "out/talk.eaf")
    assert root.find("HEADER/MEDIA_DESCRIPTOR").get("RELATIVE_MEDIA_URL") == "./../my%20talk.mp4"
    assert document.spans("sltunet-sentences") == [Span(1000, 2000, "a")]
    assert document.spans("sltunet-sentences-2") == [Span(1500, 3000, "b")]
    assert all("model's output" in tier.get("ANNOTATOR") for tier in root.iter("TIER"))


def assert_only_added_to(original, copy):
    def elements(path):
        found = ElementTree.parse(path).iter()
        return [
            (each.tag, each.attrib, (each.text or "").strip())
            for each in found
            if "lastUsed" not in each.get("NAME", "")
        ]

    remaining = iter(elements(copy))
    assert all(element in remaining for element in elements(original))  # and in their order
    ids = [own for _, names, _ in elements(copy) if (own := names.get("ANNOTATION_ID") or names.get("TIME_SLOT_ID"))]
    assert len(ids) == len(set(ids))


def test_tiers_are_added_in_the_elan_files_own_time(tmp_path):
    original, video = CASES / "elan-time-origin/talk.eaf", CASES / "elan-time-origin/videos/talk.mp4"
    document = Document(original)
    tier = next(iter(document.tiers))
    spans = read_spans(original, video, tier)
    assert spans[0].start * 1000 == document.spans(tier)[0].start + document.videos[0].origin > 0
    write_results([result("x", span.start, span.end) for span in spans], tmp_path / "copy.eaf", video, original)
    added = Document(tmp_path / "copy.eaf").spans("sltunet-sentences")
    assert [(span.start, span.end) for span in added] == [(span.start, span.end) for span in document.spans(tier)]
    assert_only_added_to(original, tmp_path / "copy.eaf")
    with pytest.raises(UserError, match="--tier"):
        read_spans(original, video)


def test_a_real_elan_file_keeps_all_that_it_had(shared, tmp_path):
    original = shared / "data/formats/lse-health.eaf"
    write_results([result("a")], tmp_path / "once.eaf", elan=original)
    write_results([result("b")], tmp_path / "twice.eaf", elan=tmp_path / "once.eaf")
    assert_only_added_to(original, tmp_path / "once.eaf")
    assert_only_added_to(tmp_path / "once.eaf", tmp_path / "twice.eaf")
    assert [span.value for span in Document(tmp_path / "twice.eaf").spans("sltunet-sentences-2")] == ["b"]


def moves(*runs):
    """Seconds of rest and of signing in turn, at ten ticks a second."""
    amounts = np.concatenate([np.full(round(10 * length), number % 2) for number, length in enumerate(runs)])
    return Motion(amounts + 0.01, 0.1)


@pytest.mark.parametrize(
    ("runs", "sentences"),
    [
        ((2, 3, 0.5, 3, 2, 4, 2), [(2, 8.5), (10.5, 14.5)]),  # a hold is no pause
        ((2, 6, 0.5, 6, 2), [(2, 8), (8.5, 14.5)]),  # unless the sentence would be too long
        ((2, 6, 0.2, 6, 2), [(2, 8.1), (8.1, 14.2)]),
        ((2, 4, 5, 0.1, 5), [(2, 6)]),  # a twitch
        ((2, 4, 2.5, 0.6, 1.5, 4, 2), [(2, 6), (8.5, 14.6)]),  # a fragment
    ],
)
def test_where_sentences_are_cut(runs, sentences):
    np.testing.assert_allclose(find_sentences(moves(*runs), 2, 10), sentences, atol=0.15)


@given(st.lists(st.floats(0.1, 20), min_size=2, max_size=12), st.floats(0.5, 10))
def test_sentences_are_in_order_and_never_too_long(runs, longest):
    sentences = find_sentences(moves(*runs), 1, longest)
    edges = [edge for sentence in sentences for edge in sentence]
    assert edges == sorted(edges)
    assert all(0 < end - start <= longest + 1e-6 for start, end in sentences)
