"""Which rows, columns and clips `prepare` takes from the files that people already have."""

import datetime
import gzip
import json
import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
from helpers import ROOT, RunsCode, sltunet

from sltunet_fairseq.corpora.annotations import ImportOptions
from sltunet_fairseq.corpora.importers import import_annotations
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.table import MissingColumn
from sltunet_fairseq.limits import MAX_TABLE_BYTES

CASES = ROOT / "tests/cases"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return Path(name)


def table(name, *ids):
    return write(name, "id,gloss,text\n" + "".join(f"{each},A B,one two\n" for each in ids))


def features(name, steps):
    """Clips that their number of steps tells apart."""
    with h5py.File(name, "w") as file:
        for key, count in steps.items():
            file[key] = np.arange(count * 3.0).reshape(count, 3)
    return Path(name)


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(name)
    return book


def prepare(path, *flags, clips=None, fails=False):
    both = ["--train-features", clips, "--dev-features", clips] if clips else []
    return sltunet("prepare data --overwrite --train", path, "--dev", path, both, *flags, fails=fails)


def split(name):
    return Corpus(Path("data")).split(name)


def steps(name):
    return split(name).features.steps.tolist()


def read(path):
    return import_annotations(Path(path), "train", "auto", ImportOptions())


def test_a_split_column_is_obeyed():
    path = CASES / "table-split-column/all.tsv"
    prepare(path, "--test", path, clips=features("rows.h5", {str(row): row + 2 for row in range(7)}))
    ids = [split(name).columns["id"] for name in ("train", "dev", "test")]
    assert ids == [["c1", "c2", "c4", "c6"], ["c3"], ["c5", "c7"]]
    assert (steps("train"), steps("dev")) == ([2, 3, 5, 7], [4])


def test_splits_by_any_heading_by_sheet_in_a_pickle_and_in_a_split_file():
    rows = [["a", "A", "x", "Training"], ["b", "B", "y", "val"]]
    write("set.csv", "id,gloss,text,Subset\n" + "".join(",".join(row) + "\n" for row in rows))
    workbook("sheets.xlsx", **{row[3]: [["id", "gloss", "text"], row[:3]] for row in rows})
    Path("all.pkl").write_bytes(
        pickle.dumps([dict(zip(("name", "gloss", "text", "split"), row, strict=True)) for row in rows])
    )
    write("splits.txt", "name|split\na|train\nb|dev\n")
    for arguments in (["set.csv"], ["sheets.xlsx"], ["all.pkl"], [table("t", *"abc"), "--split-file splits.txt"]):
        prepare(*arguments)
        assert (split("train").columns["id"], split("dev").columns["id"]) == (["a"], ["b"])


@pytest.mark.parametrize(("cell", "message"), [("test", "has no train rows, only test"), ("fold1", "is unknown")])
def test_rows_of_another_split_are_not_trained_on(cell, message):
    path = write("t", f"id,gloss,text,split\na,A,x,{cell}\n")
    assert message in prepare(path, fails=True)
    assert "train: 1 rows" in prepare(path, "--column split=")


@pytest.mark.parametrize("given", ["one.h5 two.h5", "both.h5", "rows.h5", "a.h5 b.h5 two.h5"])
def test_repeated_tables_and_features_are_joined(given):
    files = {"one": {"a": 2, "b": 3}, "two": {"c": 4}, "a": {"a": 2}, "b": {"b": 3}, "rows": {"0": 2, "1": 3, "2": 4}}
    for name, clips in (files | {"both": files["one"] | files["two"]}).items():
        features(f"{name}.h5", clips)
    table("one", "a", "b"), write("two", "text\tid\nthree\tc\n")
    flags = [f"--{name} one --{name} two" for name in ("train", "dev")]
    flags += [f"--{name}-features {file}" for name in ("train", "dev") for file in given.split()]
    sltunet("prepare data", flags)
    assert split("train").columns["gloss"] == ["A B", "A B", ""]
    assert [len(split("dev").clip(row)) for row in range(3)] == [2, 3, 4]


@pytest.mark.parametrize("flags", ["--column text=a --column text=b", "--videos a --videos b"])
def test_other_repeated_flags_drop_nothing(flags):
    assert "twice" in prepare(table("t", "a"), flags, fails=True)


@pytest.mark.parametrize(
    ("text", "side", "name"),
    [
        ("id,gloss,English\na,A,yes\n", "text", "English"),
        ("id,gloss,Bedeutung\na,A,es regnet\n", "text", "Bedeutung"),
        ("id,text,signs\na,x,RAIN SOON\n", "gloss", "signs"),
    ],
)
def test_a_column_that_seems_to_be_the_missing_one_is_not_dropped(text, side, name):
    clips = features("f.h5", {"a": 4})
    assert f"--column {side}={name}" in prepare(write("t", text), clips=clips, fails=True)
    assert f"not read from t: {name}" in prepare("t", f"--column {side}=", clips=clips)
    prepare("t", f"--column {side}={name}", clips=clips)
    assert split("train").columns[side] == [text.strip().rpartition(",")[2]]


def test_other_unread_columns_are_named():
    path = write("t", "id,gloss,Note,frames\na,A,check this again,40\n")
    assert "not read from t: Note, frames" in prepare(path, clips=features("f.h5", {"a": 4}))


@pytest.mark.parametrize(
    "text",
    [
        "id,gloss,text,note\na,A,fine,\nb,B,yes, please,\n",
        "id,gloss,text,note\na,A,fine\nb,B,yes, please\n",
        "id,gloss,text,note\na,A,fine,\nb,B,yes,please,\n",
        "id,text,gloss\na,fine,A\nb,yes, please,\n",
        "id;gloss;text;signer;note\na;A;fine;s1;\nb;B;yes; please;s1\n",
    ],
)
def test_an_unquoted_delimiter_does_not_cut_a_sentence(text):
    assert "t, line 3: a '" in prepare(write("t", text), fails=True)


def test_missing_values_are_no_glosses():
    glosses = ["A", float("nan"), None, np.float32("nan"), "nan", "NAN"]
    records = [{"name": f"c{row}", "gloss": gloss, "text": "x"} for row, gloss in enumerate(glosses)]
    Path("labels").write_bytes(pickle.dumps(records))
    assert read("labels").columns["gloss"] == ["A", "", "", "", "", "NAN"]


def test_a_workbook_gives_what_its_cells_show():
    rows = [["My corpus"], [], ["ID", "Gloss", "Text", "start"], ["007", "A", "yes, please", 1.5], [1, None, 2020, 0]]
    rows += [[7, "#N/A", "x", datetime.time(0, 1, 2, 500_000)], []]
    book = workbook("t.xlsx", about=[["Made in spring"]], rows=rows)
    book["rows"]["A6"].number_format = "0000"
    book.save("t.xlsx")
    assert read("t.xlsx").columns == {
        "id": ["007", "1", "0007"],
        "gloss": ["A", "", ""],
        "text": ["yes, please", "2020", "x"],
        "start": ["1.5", "0", "00:01:02.500000"],
    }


def test_unclear_workbooks_are_refused():
    rows = [["id", "gloss", "text"], ["a", "A", "x"]]
    workbook("two.xlsx", old=rows, new=rows)
    assert "has tables on the sheets old, new" in prepare("two.xlsx", fails=True)
    workbook("formula.xlsx", rows=[*rows, ["b", "=B2", "y"]])
    assert "cell B3: a formula without its result" in prepare("formula.xlsx", fails=True)
    assert "not a readable Excel workbook" in prepare(table("text.xlsx", "a"), fails=True)


def test_huge_tables_are_refused_before_they_are_read(monkeypatch):
    with open("huge.tsv", "wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    assert "the limit is 256 MB" in prepare("huge.tsv", fails=True)
    assert "line 2: has over 100,000 characters" in prepare(table("t", "x" * 200_000), fails=True)
    monkeypatch.setattr("sltunet_fairseq.data.workbook.MAX_TABLE_BYTES", 2**20)
    with zipfile.ZipFile("packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**21))
    assert "unpacks to 2 MB" in prepare("packed.xlsx", fails=True)


def test_a_missing_column_is_told_apart_from_its_remedy():
    with pytest.raises(MissingColumn) as caught:
        read(write("t", "clip,gloss,text\na,A,x\n"))
    assert (caught.value.field, caught.value.problem) == ("id", "t, line 1: no column 'id' among clip, gloss, text")


def gzipped(content):
    return lambda path: path.write_bytes(gzip.compress(pickle.dumps(content)))


def corrnet(line, folder):
    record = {"fileid": "a", "folder": folder, "signer": "s", "label": "A B", "num_frames": 9, "original_info": line}
    return lambda path: np.save(path, {"prefix": "/frames", 0: record})


def text_file(text):
    return lambda path: write(path, text)


RECORD = {"name": "a", "gloss": "A B", "text": "x y"}
ROW = {"id": "a", "gloss": "A B", "text": "x y"}
RECOGNITION = {"id": "a", "signer": "s", "gloss": "A B"}
LAYOUTS = {
    "gfslt.train": (gzipped({"a": RECORD | {"imgs_path": ["train/a/images0001.png"]}}), ROW | {"video": "train/a"}),
    "uni-sign.train": (gzipped({"a": RECORD | {"gloss": ["A", "B"], "video_path": "v.mp4"}}), ROW | {"video": "v.mp4"}),
    "nameless.train": (gzipped({"a": {"gloss": "A B", "text": "x y"}}), ROW),
    "csl-news.json": (text_file(json.dumps([{"video": "a.mp4", "text": "x"}])), {"id": "a.mp4", "text": "x"}),
    "2014_info.npy": (corrnet("a|a/1/*.png|s|A B", "train/a/1/*.png"), RECOGNITION | {"video": "train/a/1"}),
    "2014t_info.npy": (corrnet("a|a/*.png|-1|-1|s|A B|x y", "a/*.png"), RECOGNITION | {"video": "a", "text": "x y"}),
    "csl_info.npy": (corrnet("a|9|A B|你 好|你好|r\n", "a/*.jpg"), RECOGNITION | {"video": "a", "text": "你好"}),
    "2014.csv": (text_file("id|folder|signer|annotation\na|a/1/*.png|s|A B\n"), RECOGNITION | {"video": "a/1"}),
    "isharah.txt": (text_file("id|gloss|text\n00_0001|A B|x y\n"), ROW | {"id": "00_0001"}),
    "isharah-test.csv": (text_file("id\n00_0001\n"), {"id": "00_0001"}),
    "video_map.txt": (
        text_file("index|name|length|gloss|char|word|postag\n0|a|9|A B|你 好|你好|r\n"),
        ROW | {"text": "你好"},
    ),
    "openasl.tsv": (
        text_file("vid\tyid\tstart\tend\traw-text\ttokenized-text\tgloss\tsplit\na\ty\t1\t2\tHi!\thi !\t\tvalid\n"),
        {"id": "a", "video": "y", "start": "1", "end": "2", "text": "Hi!", "split": "valid"},
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_other_toolkits_label_files(name):
    save, row = LAYOUTS[name]
    save(Path(name))
    assert read(name).columns == {field: [cell] for field, cell in row.items()}


def test_a_dictionary_of_records():
    prepare(CASES / "labels-dictionary-pickle/labels.train")
    assert split("train").columns == {
        "id": ["clip1", "clip2"],
        "gloss": ["RAIN SOON", "BUS LATE"],
        "text": ["rain is coming", "the bus is late"],
    }


def test_a_pickled_npy_file_runs_no_code(tmp_path):
    np.save("train_info.npy", {0: RunsCode(tmp_path / "ran")})
    assert "would run code" in prepare("train_info.npy", fails=True)
    assert not (tmp_path / "ran").exists()


def test_subtitles_are_known_by_suffix_and_in_a_folder():
    Path("talks").mkdir()
    write("talks/a.srt", "1\n00:00:01,000 --> 00:00:02,000\nhello\n")
    assert read("talks").columns["text"] == read("talks/a.srt").columns["text"] == ["hello"]


@pytest.mark.parametrize("name", ["with-suffix.tsv", "with-folder.tsv"])
def test_ids_with_a_suffix_or_folder_find_their_features(name):
    case = CASES / "ids-with-suffix-or-folder"
    prepare(case / name, clips=case / "features")
    assert steps("train") == [12, 16]


def test_features_named_after_the_video_or_in_the_splits_folder():
    prepare(write("t", "id,gloss,video\na,A,v.mp4\n"), clips=features("f.h5", {"v": 5}))
    assert steps("train") == [5]
    prepare(table("t", "a"), clips=features("f.h5", {"train/a": 2, "val/a": 3}))
    assert (steps("train"), steps("dev")) == ([2], [3])


@pytest.mark.parametrize(
    ("ids", "keys", "cause"),
    [
        (["002", "000"], ["0", "2"], "'2' differs from it only in leading zeros"),
        (["001", "000"], ["0", "1"], "'1' differs from it only in leading zeros"),
        (["a", "b"], ["0", "2"], "the id a has no features"),
        (["Clip"], ["clip"], "'clip' differs from it only in letter case"),
        (["hello"], ["hello_2"], "the id hello has no features"),
    ],
)
def test_ids_are_not_paired_by_guessing(ids, keys, cause):
    assert cause in prepare(table("t", *ids), clips=features("f.h5", dict.fromkeys(keys, 4)), fails=True)


def test_another_splits_clip_is_no_copy():
    table("train", "hello"), table("dev", "hello_2")
    features("f.h5", {"hello_0": 2, "hello_1": 3, "hello_2": 4})
    sltunet("prepare data --train train --dev dev --train-features f.h5 --dev-features f.h5")
    assert (steps("train"), steps("dev")) == ([2, 3], [4])


def test_empty_lines_in_different_places_shift_nothing():
    write("x.gloss", "A\n\nB\nC\n"), write("x.text", "a\nb\nc\n\n")
    cause = "x.gloss, line 2 and x.text, line 4: empty lines in different places"
    assert cause in prepare("x", fails=True)
    assert cause in prepare(table("t", "a"), "--mt x.gloss x.text", fails=True)
    write("x.text", "a\n\nb\nc\n")
    prepare("t", "--mt x.gloss x.text")
    assert split("train").mt["text"][:] == ["a", "b", "c"]
