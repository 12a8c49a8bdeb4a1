"""Annotation files, as corpora distribute them and as people save them."""

import csv
import gzip
import io
import json
import pickle

import pytest
from helpers import RunsCode, sltunet
from hypothesis import given
from hypothesis import strategies as st

from sltunet_fairseq.corpora.annotations import ImportOptions
from sltunet_fairseq.corpora.dgs3t import frame_at, normalize_gloss
from sltunet_fairseq.corpora.importers import import_annotations
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.errors import UserError

CLEAN = {"id": ["007", "dev/a-1"], "gloss": ["NULL NA", "B"], "text": ['he said "no", twice', "it's 5; fine"]}
cell = st.text(st.sampled_from("ab \t\n,;|\"'"), max_size=6)


def read(path, format="auto", split="train", **options):
    return import_annotations(path, split, format, ImportOptions(**options))


def read_table(tmp_path, text, **options):
    (tmp_path / "table").write_text(text, encoding="utf-8", newline="")
    return read(tmp_path / "table", **options).columns


@pytest.mark.parametrize(
    "text",
    [
        'id\tgloss\ttext\n007\tNULL NA\the said "no", twice\ndev/a-1\tB\tit\'s 5; fine\n',
        '\ufeffID,Gloss,Text\r\n007,NULL NA,"he said ""no"", twice"\r\n,,\r\ndev/a-1,B,it\'s 5; fine',
        'My corpus;;\n\nid;gloss;text;\n007;NULL NA;"he said ""no"", twice";\n\ndev/a-1;B;"it\'s 5; fine";\n',
        'note | id | gloss | text\rx | 007 | NULL  NA | he said "no", twice\ry | dev/a-1 | B | it\'s 5; fine\r',
        '"id"\t"gloss"\t"text"\n"007"\t"NULL NA"\t"he said ""no"",\ntwice"\n"dev/a-1"\t"B"\t"it\'s 5; fine"\n',
        'sep=,\nid, gloss, text\n007, NULL NA, "he said ""no"", twice"\nid, gloss, text\ndev/a-1, B, it\'s 5; fine\n',
    ],
)
def test_every_ordinary_spelling_reads_the_same(tmp_path, text):
    assert read_table(tmp_path, text) == CLEAN


@given(
    st.lists(st.tuples(cell, cell), min_size=1, max_size=5),
    st.sampled_from("\t,;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_is_read_or_refused_never_misread(tmp_path_factory, rows, delimiter, quoting):
    rows = [(str(number), f"G{gloss}", f"t{text}") for number, (gloss, text) in enumerate(rows)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("id", "gloss", "text"), *rows])
    try:
        columns = read_table(tmp_path_factory.mktemp("table"), text.getvalue())
    except UserError as error:
        assert "runs on" in str(error)  # a cell that looks like whole rows
    else:
        assert list(zip(*columns.values(), strict=True)) == [
            tuple(" ".join(cell.split()) for cell in row) for row in rows
        ]


def test_quotes_in_an_unquoted_file_stay_and_swallow_no_row(tmp_path):
    texts = ['"Hello', "there", 'you"', '"all of it"', '"a" and "b"']
    table = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    assert read_table(tmp_path, table)["text"] == texts


def test_columns_and_the_gloss_separator_can_be_named(tmp_path):
    options = {"columns": {"id": "Clip", "gloss": "text", "text": "Deutsch"}, "gloss_separator": "/"}
    assert read_table(tmp_path, "clip,text,deutsch\na,THANK YOU/ BYE,danke\n", **options) == {
        "id": ["a"],
        "gloss": ["THANK_YOU BYE"],
        "text": ["danke"],
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,gloss,text\na,A,yes, please\n", "line 2: more cells than the header"),
        ("id\tgloss\ttext\na\tA\tx\nb\tonly\n", "line 3: 2 of 3 cells"),
        ('id,gloss,text\na,A,"open, quote\nb,B,x\n', "line 2: unexpected end of data"),
        ("clip,gloss,text\na,A,x\n", "--column id=NAME"),
        ("id,text,Text\na,x,y\n", "two columns are named"),
        ("a,A,x\n", "no header"),
        ("id,text\n", "has no train rows"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read_table(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "table").write_text("id,text\na,süß\n", encoding=encoding)
    with pytest.raises(UserError, match="save the file as UTF-8"):
        read(tmp_path / "table")


def test_real_tables(shared):
    ours, official = (
        read(shared / "data/phoenix2014t" / name) for name in ("dev.tsv", "official/PHOENIX-2014-T.dev.corpus.csv")
    )
    assert (official.columns, official.protocol, len(official)) == (ours.columns, "phoenix2014t", 519)
    assert read(shared / "data/formats/slrt-csl-daily.dev").columns == read(shared / "data/csl-daily/dev.tsv").columns
    assert read(shared / "data/formats/ce-csl.csv").columns["gloss"][0] == "10 年 鱼 禁止1 区 时间 长 不 。"
    with (shared / "data/formats/how2sign.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    how2sign = read(shared / "data/formats/how2sign.csv").columns
    assert how2sign["id"] == [row["SENTENCE_NAME"] for row in rows]
    assert how2sign["text"] == [" ".join(row["SENTENCE"].split()) for row in rows]


def test_a_real_elan_file(shared):
    path = shared / "data/formats/lse-health.eaf"
    found = read(path, columns={"text": "Trad", "gloss": "M_Glosa"}).columns
    assert [found[field][1] for field in ("id", "video", "start", "end")] == [
        "lse-health.00001",
        "0E0-Ql8bgl0.mp4",
        "4.46",
        "10.81",
    ]
    assert found["gloss"][:2] == ["", "TIPO DIABETES *TIPO EMPEZAR"]
    with pytest.raises(UserError, match="it has M_Glosa, VAR, Trad"):
        read(path)


def test_the_authors_layout(shared, tmp_path):
    run = shared / "reference_run"
    features = [[f"--{name}-features", run / "dev.h5"] for name in ("train", "dev")]
    sltunet(
        "prepare", tmp_path / "data", "--format authors --train", run / "batch.bpe", "--dev", run / "dev.bpe", features
    )
    train = Corpus(tmp_path / "data").split("train")
    assert (len(train), train.columns["gloss"][0], len(train.mt["text"])) == (12, "druck tief kommen", 4)
    assert train.mt["foreign"][0] == "two young white males are outside near many bushes"


def test_line_aligned_files(tmp_path):
    (tmp_path / "train.gloss").write_text("A B\n\nC\n\n")
    (tmp_path / "train.de").write_text("a\u2028b\nleer\nc")
    found = read(tmp_path / "train", columns={"text": "de"}).columns
    assert found == {"id": ["0", "1", "2"], "gloss": ["A B", "", "C"], "text": ["a b", "leer", "c"]}
    (tmp_path / "train.de").write_text("a\nb\n")
    with pytest.raises(UserError, match=r"train\.de has 2 lines"):
        read(tmp_path / "train", columns={"text": "de"})


def test_csl_dailys_own_files(tmp_path):
    names = ("S000001_P0000_T00", "S000002_P0000_T00", "S000003_P0000_T00")
    info = [
        {"name": name, "signer": 0, "label_gloss": ["你们", "好"], "label_char": ["你", "好", name[6]]}
        for name in names
    ]
    (tmp_path / "csl.pkl").write_bytes(pickle.dumps({"info": info}))
    (tmp_path / "split").write_text(f"name|split\n{names[0]}|train\n{names[1]}|dev\nS000001_P0004_T00|train\n")
    train = read(tmp_path / "csl.pkl", split_file=tmp_path / "split")
    assert (train.columns["gloss"], train.columns["text"]) == (["你们 好"] * 2, ["你好1"] * 2)
    assert "takes that of S000001_P0000_T00" in train.notes[0]
    assert "1 annotated clips are in no split" in train.notes[1]
    assert read(tmp_path / "csl.pkl", split="dev", split_file=tmp_path / "split").columns["id"] == [names[1]]


def write_eaf(path, tiers):
    eaf = pytest.importorskip("pympi").Eaf()
    for tier, spans in tiers.items():
        eaf.add_tier(tier)
        for span in spans:
            eaf.add_annotation(tier, *span)
    eaf.to_file(str(path))


def test_dgs3t(tmp_path):
    tiers = {
        "Deutsche_Übersetzung_A": [(0, 500, "Ohne."), (580, 2000, "Ich selbst.")],
        "Lexem_Gebärde_r_A": [(900, 1000, "SELBST1A*"), (1100, 1200, "$GEST-OFF^"), (1900, 2100, "DRAUSSEN1")],
        "Lexem_Gebärde_l_A": [(600, 700, "ICH1")],
        "Deutsche_Übersetzung_B": [(0, 900, "Hm.")],
        "Lexem_Gebärde_r_B": [(10, 20, "$$EXTRA-LING-MAN")],
    }
    write_eaf(tmp_path / "123.eaf", tiers)
    (tmp_path / "split.json").write_text(json.dumps({"train": ["123"], "dev": ["456"]}))
    found = read(tmp_path, "dgs3t", split_file=tmp_path / "split.json")
    assert [found.columns[field] for field in ("id", "gloss", "video", "start")] == [
        ["123.00001", "123.00002"],
        ["ICH1 SELBST1", ""],
        ["123_1a1", "123_1b1"],
        ["0.56", "0.0"],
    ]
    assert "1 sentences without glosses" in found.notes[0]
    with pytest.raises(UserError, match=r"456\.eaf"):
        read(tmp_path, "dgs3t", "dev", split_file=tmp_path / "split.json")


def test_dgs3t_normalisation():
    glosses = "SELBST1A $LIST1:2of2 $NUM-EINER1A:3d $GEST-OFF1 $ALPHA1:S-M A1||B2 CAFÉ1 klein"
    assert (
        " ".join(map(normalize_gloss, glosses.split()))
        == "SELBST1 $LIST1:2of2 $NUM-EINER1:3 $GEST-OFF1 $ALPHA1:S A1 CAF klein"
    )
    assert frame_at(580) == 28


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_pickle_that_runs_code_is_refused(tmp_path, compress):
    (tmp_path / "train.pkl").write_bytes(compress(pickle.dumps([{"name": RunsCode(tmp_path / "ran")}])))
    with pytest.raises(UserError, match="would run code"):
        read(tmp_path / "train.pkl")
    assert not (tmp_path / "ran").exists()
