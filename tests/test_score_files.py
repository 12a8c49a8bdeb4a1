"""The kinds of file that `sltunet score` reads, and how their sentences are paired."""

import gzip
import json
import pickle
import sys
import time
import tracemalloc

import numpy as np
import openpyxl
import pytest
from helpers import ROOT, run, sltunet
from hypothesis import given, settings
from hypothesis import strategies as st

from sltunet_fairseq import UserError, score
from sltunet_fairseq.api.sentence_files import read_sentence_file

CASES = ROOT / "tests/cases"
RIGHT = {"clip1": "rain in the north", "clip2": "the bus is late", "clip3": "we cook soup"}
WRITTEN = {"clip3": "we cook soup", "clip1": "snow in the north", "clip2": "the bus is"}  # 2 errors in 11 words


def write(path, content):
    path.write_text(content, encoding="utf-8", newline="")
    return path


def rows(template, sentences):
    return "".join(template.format(name, text) + "\n" for name, text in sentences.items())


def json_lines(ids, texts):
    return "".join(json.dumps({"id": name, "text": text}) + "\n" for name, text in zip(ids, texts, strict=True))


def scored(*arguments, **options):
    return json.loads(sltunet("score", *arguments, "--json", **options))


def test_uni_signs_prefixes_are_not_text():
    folder = CASES / "score-sample-prefixes"
    scores = scored(folder / "hyp.txt", folder / "ref.txt", "--protocol sacrebleu")
    assert (round(scores["bleu1"], 2), round(scores["bleu4"], 2)) == (50.00, 26.08)


@pytest.mark.parametrize("name", ["hyp.stm", "hyp.txt", "hyp.ctm"])
def test_sclites_files_under_any_name(tmp_path, name):
    files = [CASES / "score-stm-ctm" / each for each in (name, "ref.stm")]
    for pair in (files, [write(tmp_path / file.stem, file.read_text()) for file in files]):
        scores = scored(*pair, "--protocol wer")
        assert (scores["wer"], scores["sentences"]) == (pytest.approx(20), 3)


def test_a_ctm_file_has_no_line_for_an_empty_output(tmp_path):
    references = ";; dev\na 1 0 0.0 9.0 <o,f0,male> X Y\nb 1 0 0.0 9.0 5\nc 1 0 0.0 9.0 <unk> Z\nd 1 0 0.0 9.0 W\n"
    hypotheses = "a 1 0.10 0.01 Y 0.9\na 1 0.02 0.01 X 0.8\nb 1 0.00 0.01 5\nd 1 0.000 0.030 [EMPTY]\n"
    files = write(tmp_path / "hyp.ctm", hypotheses), write(tmp_path / "ref.stm", references)
    scores = score(*files, "wer")
    assert (scores["wer"], scores["deletions"], scores.sentences) == (50, 50, 4)
    with pytest.raises(UserError, match="lacks the id b"):  # too little is left to believe
        score(write(files[0], "a 1 0.00 0.01 X\n"), files[1], "wer")


@pytest.mark.parametrize(
    ("header", "template"),
    [
        *(("", template) for template in ("{}\t{}", "{} | {}", "my {}|{}", "{},{}", '{};"{}"', "{} {}", "{}: {}")),
        ("|\n", "{}|{}|"),
        ("", '"{}"\t"{}"'),
        ("id\tgloss\n", "{}\t{}"),
        ("id|gloss\r\n", "{}|{}\r"),
        ("\ufeffDev set\n\nID; Signer; Gloss\n", "{}; s1; {}"),
        ("id,gloss\n", "{},{}"),  # Isharah's
        ("gloss,video_id\n", "{1},{0}"),
        ("", '{{"id": "{}", "gloss": "{}", "text": "other"}}'),
    ],
)
@pytest.mark.parametrize("suffix", [".txt", ".tsv"])
def test_ids_and_headers_are_not_words(tmp_path, header, template, suffix):
    hypotheses = write(tmp_path / f"hyp{suffix}", header + rows(template, WRITTEN))
    scores = score(hypotheses, write(tmp_path / f"ref{suffix}", header + rows(template, RIGHT)), "wer")
    assert (scores["wer"], scores.sentences) == (pytest.approx(200 / 11), 3)


def test_one_file_can_hold_both_sides(tmp_path):
    pairs = {name: (RIGHT[name], WRITTEN[name]) for name in RIGHT}
    isharah = "Epoch 3 Predictions\n=====\n" + rows("GT: {1[0]}\nPred: {1[1]}\n", pairs)
    for content in (isharah, "clip\tgloss\tprediction\n" + rows("{0}\t{1[0]}\t{1[1]}", pairs)):
        both = write(tmp_path / "both.txt", content)
        assert score(both, both, "wer")["wer"] == pytest.approx(200 / 11)


def test_other_toolkits_labels_are_references(tmp_path):
    book = openpyxl.Workbook()
    for row in [("id", "gloss"), *RIGHT.items()]:
        book.active.append(row)
    book.save(tmp_path / "dev.xlsx")
    records = {f"dev/{name}": {"name": f"dev/{name}", "gloss": gloss, "text": "other"} for name, gloss in RIGHT.items()}
    (tmp_path / "signjoey.dev").write_bytes(gzip.compress(pickle.dumps(list(records.values()))))
    (tmp_path / "labels.dev").write_bytes(gzip.compress(pickle.dumps(records)))  # GFSLT-VLP and Uni-Sign
    (tmp_path / "mska.dev").write_bytes(pickle.dumps(records))
    write(tmp_path / "labels.json", json.dumps(records))
    corrnet = {row: {"fileid": name, "label": gloss} for row, (name, gloss) in enumerate(RIGHT.items())}
    np.save(tmp_path / "dev_info.npy", {"prefix": "frames", **corrnet})
    write(tmp_path / "dev.corpus.csv", "id|folder|signer|annotation\n" + rows("{0}|{0}/1/*.png|s1|{1}", RIGHT))
    hypotheses = {f"{name}.mp4": text for name, text in WRITTEN.items()}
    for references in tmp_path.iterdir():
        assert score(hypotheses, references, "wer")["wer"] == pytest.approx(200 / 11), references

    openasl = "vid\tyid\traw-text\ttokenized-text\tgloss\tsplit\n" + rows("{0}\ty\t{1}\tx\t\tvalid", RIGHT)
    table = write(tmp_path / "openasl.tsv", openasl + "other\ty\tno\tno\t\ttrain\n")
    assert score(hypotheses, table, "sacrebleu") == score(WRITTEN, RIGHT, "sacrebleu")


def test_tables_come_through_pipes(tmp_path):
    table, references = "id,gloss\n" + rows("{},{}", WRITTEN), write(tmp_path / "ref", rows("{}|{}", RIGHT))
    assert scored("-", references, "--protocol wer", input=table)["wer"] == pytest.approx(200 / 11)
    piped = run(
        sys.executable,
        "-m sltunet_fairseq score /dev/stdin",
        references,
        "--protocol sacrebleu",
        input=table,
        fails=True,
    )
    assert "/dev/stdin: has no text column" in piped


@pytest.mark.parametrize(
    "content",
    [
        "text\n",
        "text\nid\n\nname\n",
        "name, text\n",
        "the name, text and number are printed\nyes, they are\n",
        "id, ego and superego\nwell, yes\n",
        "yes | no\n",
        "HAUS|GARTEN MORGEN\n",
        "RAIN\tSOON\nBUS\tLATE\n",
        "the cat | the dog\nup we go | down\nleft or | right\n",
        "मैं घर जा रहा हूँ |\nबारिश होगी |\nठीक है |\n",
        "1,5 liter regen\n2,5 grad\n",
        "yes,please\nno,thanks\n",
        "1st of may\n2nd of june\n3rd of july\n",
        "10 grad im norden\n12 grad im süden\n15 grad\n",
        "ICH1 HAUS1A\nDU1 GEHEN2\nWIR1A ESSEN1\n",
        "IX-1 GO\nIX-2 COME\nIX-3 STAY\n",
        "<unk> <unk> rain\n",
        "[music] hello\n",
        "room 1 has 2 3 beds\n",
        "one\ttab\nin a file\nof sentences\n",
    ],
)
def test_sentences_stay_sentences(tmp_path, content):
    found = read_sentence_file(write(tmp_path / "input.txt", content), "text")
    assert (found.lines, found.ids) == (content.splitlines(), None)


WORDS = st.sampled_from(["the", "rain", "text", "name", "id", "gloss", "12", "3.5", "yes,", "so;", "IX-1", "<unk>"])


@settings(max_examples=60)
@given(st.lists(st.lists(WORDS, min_size=3, max_size=8).map(" ".join), min_size=1, max_size=5), st.sampled_from("|\t"))
def test_any_sentences_are_read_with_and_without_ids(tmp_path_factory, sentences, mark):
    path, by_id = tmp_path_factory.getbasetemp() / "any", {f"clip {row}": text for row, text in enumerate(sentences)}
    found = read_sentence_file(write(path, rows("{}" + mark + "{}", by_id)), "text")
    assert (found.ids, found.lines) == (list(by_id), sentences)
    found = read_sentence_file(write(path, "\n".join(sentences)), "text")
    assert (found.ids, found.lines) == (None, sentences)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT AUTHOR="">\n', "is an ELAN file; run `sltunet prepare`"),
        ('<refset setid="dev">\n<seg id="1">a</seg>\n', "is XML"),
        ("1\r\n00:00:01,000 --> 00:00:02,000\r\nhello\r\n", "is a subtitle file"),
        ("\ufeffWEBVTT\n\n00:01.000 --> 00:02.000\nhello\n", "is a subtitle file"),
        ('[\n  "a",\n  "b"\n]\n', "is a JSON document"),
        ('[{"id": "a", "text": "b"}]', "is a JSON document"),
        ('{\n  "clip1": "a"\n}\n', "is a JSON document"),
        ('{"clip1": "a"}\n', "line 1: not JSON with an id and a text"),
        ("PK\3\4\0\0", "is binary"),
        ("c1|s1|RAIN|rain\nc2|s1|BUS|bus\n", "more than two columns but no header"),
        ("it rains on us today here\tes regnet\nthe bus is late again now\tder bus\n", "columns but no header"),
        ("Datei\tSatz\nc1\tes regnet\nc2\tder bus\n", "line 1: seems to be a header"),
        ("c1,yes, it rains\nc2,no\n", "line 1: is not an id and one sentence"),
        ("it rains\tc1\nthe bus\tc2\nwe cook\tc3\n", "put the id first"),
        ("c1|a\nc2|b\nc\n", "line 3: has no id"),
        ("2027-01-05 10:00:00 | INFO | fairseq_cli.generate | done\n", "without --quiet"),
        ("S-0\tx\nH-0\t-1\ta\nS-0\tx\nH-0\t-1\tb\n", "has the line S-0 twice"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    file = write(tmp_path / "file.txt", content)
    assert message in sltunet("score", file, file, "--protocol wer", fails=True)


def test_a_table_of_all_splits_gives_the_rows_of_one(tmp_path):
    content = "id,split,gloss\nc1,train,A\nc2,Val,B\nc3,test,C\nc4,train,D\nc5,test,E\n"
    table, everything = write(tmp_path / "all.csv", content), {"c1": "A", "c2": "B", "c3": "C", "c4": "D", "c5": "X"}
    for hypotheses, split in (
        ({"c5": "X", "c3": "C"}, None),
        (everything, "test"),
        (list(everything.values()), "test"),
        (["C", "X"], "test"),
    ):
        assert score(hypotheses, table, "wer", split=split)["wer"] == 50
    assert score(["B"], table, "wer")["wer"] == 0
    assert score(everything, table, "wer", split="all")["wer"] == 20
    for hypotheses in (everything, list(everything.values()), ["C", "X"]):
        with pytest.raises(UserError, match=r"holds train, dev, test.*--split"):
            score(hypotheses, table, "wer")
    with pytest.raises(UserError, match="lacks the id c5"):
        score({"c3": "C"}, table, "wer")


def test_line_numbers_are_never_ids(tmp_path):
    texts, numbered = list(RIGHT.values()), tmp_path / "numbered"
    write(numbered, json_lines("012", texts))
    unnamed = write(tmp_path / "unnamed", json_lines([None] * 3, texts))
    for ids in ("201", "123", ["002", "000", "001"]):
        references = dict(zip(ids, texts, strict=True))
        assert score(unnamed, references, "wer")["wer"] == 0
        for hypotheses in (numbered, dict(enumerate(texts))):
            with pytest.raises(UserError, match="may be row numbers"):
                score(hypotheses, references, "wer")
    for references in (RIGHT, dict(enumerate(texts))):  # a feature file whose keys are the table's rows
        assert score(numbered, references, "wer")["wer"] == 0
    assert score({"0": "b", "1": "a"}, {"1": "a", "0": "b"}, "wer")["wer"] == 0
    assert score(write(numbered, "0|b\n1|a\n"), {"1": "a", "0": "b"}, "wer")["wer"] == 0
    with pytest.raises(UserError, match="lacks the id x"):
        score(numbered, {"x": "b", "y": "a"}, "wer")


@pytest.mark.parametrize(
    ("given", "wanted", "cause"),
    [("su\u0308d", "süd", "Unicode form"), ("A1", "a1", "letter case"), ("2", "002", "zeros"), ("a 1", "a1", "spaces")],
)
def test_ids_that_nearly_match_are_explained(given, wanted, cause):
    with pytest.raises(UserError, match=f"lacks the id {wanted}, and .* only in .*{cause}"):
        score({given: "a"}, {wanted: "a"}, "wer")


def test_empty_lines_in_different_places_shift_nothing():
    first, second, third = RIGHT.values()
    with pytest.raises(UserError, match="empty lines in different places, from line 2 on"):
        score([first, second, third, ""], [first, "", second, third], "wer")
    # One row has no reference, and another has an empty output.
    assert score([first, "a stray line", second, ""], [first, "", second, third], "wer")["wer"] == pytest.approx(
        300 / 11
    )


def test_every_source_has_the_same_limit(tmp_path):
    long = "a " * 2000 + "b"
    files = [f"{long}\n", f"x|{long}\n", f"id,gloss\nx,{long}\n", json_lines("x", [long]), f"H-0\t-1\t{long}\n"]
    for text in ([long], {"x": long}, *(write(tmp_path / str(row), each) for row, each in enumerate(files))):
        with pytest.raises(UserError, match="4,001 characters; the limit is 4,000"):
            score(text, ["a"], "wer")


def test_huge_files_are_refused_unread_and_the_longest_sentence_is_cheap(tmp_path):
    with write(tmp_path / "huge", "word " * 1000).open("a") as file:
        file.truncate(2**32)
    tracemalloc.start()
    try:
        started = time.process_time()
        with pytest.raises(UserError, match="past the limit of 32 MB"):
            score(tmp_path / "huge", ["a"], "wer")
        assert score(["a b " * 1000], ["a c " * 1000], "wer")["wer"] == 50
        assert time.process_time() - started < 2 and tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
