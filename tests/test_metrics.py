import json
import re
import sys
import textwrap

import pytest
import sacrebleu
from helpers import ROOT, run, sltunet
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

import sltunet_fairseq
from sltunet_fairseq.cli.scoring import PROTOCOL_HELP
from sltunet_fairseq.files import natural_order, read_lines
from sltunet_fairseq.metrics.protocols import PROTOCOLS, default_protocols, higher_is_better
from sltunet_fairseq.metrics.wer import align
from sltunet_fairseq.text.cleanup import clean_phoenix_glosses

TEXT_KEYS = ("bleu1", "bleu2", "bleu3", "bleu4", "rouge", "chrf")
sentences = st.lists(st.sampled_from("abcd"), max_size=9)


def score(*arguments):
    return json.loads(sltunet("score", *arguments, "--json"))


@pytest.mark.parametrize(
    ("hypotheses", "references", "protocol", "expected"),
    [
        ("phoenix.dev.hyp-late", "phoenix.dev.ref", "phoenix2014t-stop", (46.45, 33.50, 26.11, 21.33, 46.99, 44.21)),
        ("phoenix.dev.hyp-late", "phoenix.dev.ref", "phoenix2014t", (42.42, 31.60, 24.90, 20.36, 42.55, 44.17)),
        ("phoenix.dev.hyp-early", "phoenix.dev.ref", "phoenix2014t", (40.43, 29.67, 23.04, 18.60, 41.06, 42.62)),
        ("csl.dev.hyp", "csl.dev.ref", "csl-daily", (53.30, 40.56, 31.65, 25.27, 52.55)),
    ],
)
def test_text_scores_equal_the_authors(shared, hypotheses, references, protocol, expected):
    folder = shared / "data/outputs"
    scores = score(folder / f"{hypotheses}.txt", folder / f"{references}.txt", "--protocol", protocol)
    assert tuple(round(scores[key], 2) for key in TEXT_KEYS[: len(expected)]) == expected
    assert scores["signature"].startswith(f"{protocol}|")


def test_wer_equals_the_authors(shared):
    files = [shared / f"data/outputs/stmc.dev.{side}.gloss" for side in ("hyp", "ref")]
    plain = score(files, "--protocol wer")
    assert [round(plain[key], 3) for key in ("wer", "deletions", "insertions", "substitutions")] == [
        19.557,
        6.964,
        3.068,
        9.525,
    ]
    assert round(score(files, "--protocol phoenix2014t-wer")["wer"], 3) == 19.536


def test_intervals_and_the_paired_test(shared):
    late, early, references = (
        shared / f"data/outputs/phoenix.dev.{name}.txt" for name in ("hyp-late", "hyp-early", "ref")
    )
    scores = score(late, references, "--protocol phoenix2014t --intervals --baseline", early)
    low, high = scores["intervals"]["bleu4"]
    assert 17.5 < low < 19.5 < scores["bleu4"] < 21.5 < high < 23.5
    assert scores["p_values"]["bleu4"] < 0.05
    assert score(late, references, "--protocol phoenix2014t --baseline", late)["p_values"]["bleu4"] == 1


def test_wer_breaks_ties_as_the_field_does():
    assert sltunet_fairseq.score(["x y z a b"], ["a b c d e"], "wer")["wer"] == pytest.approx(120)
    assert sltunet_fairseq.score(["a " * 99 + "b"], ["A " * 100], "wer")["wer"] == pytest.approx(1)


@given(sentences, sentences)
def test_alignment_keeps_both_sides_at_the_least_cost(reference, hypothesis):
    pairs = align(reference, hypothesis)
    assert [[word for word in (pair[side] for pair in pairs) if word] for side in (0, 1)] == [reference, hypothesis]
    cost = sum(3 if None in pair else 4 * (pair[0] != pair[1]) for pair in pairs)
    assert cost == Levenshtein.distance(reference, hypothesis, weights=(3, 3, 4))


@pytest.mark.parametrize(
    ("line", "cleaned"),
    [
        ("__ON__ loc-NORD cl-KOMMEN REGEN-PLUSPLUS __OFF__", "NORD KOMMEN REGEN"),
        ("wie aussehen nordraum nord raum", "WIE-AUSSEHEN NORD RAUM"),
        ("A B SCH NN HAUS C+D E", "A+B+SCH+NN HAUS C+D+E"),
    ],
)
def test_phoenix_clean_up(line, cleaned):
    assert clean_phoenix_glosses(line) == cleaned.split()


@pytest.mark.parametrize("protocol", ["phoenix2014t", "phoenix2014t-stop", "csl-daily", "sacrebleu"])
def test_perfect_and_empty_output(protocol):
    references = ["das ist ein langer satz", "und hier @@ noch ein weiterer"]  # alone, @@ is no subword mark
    assert list(sltunet_fairseq.score(references, references, protocol).values.values()) == pytest.approx([100] * 7)
    assert set(sltunet_fairseq.score(["", ""], references, protocol).values.values()) == {0}


@pytest.mark.parametrize(
    "hypotheses",
    [
        "b|one two three four\r\n\r\na|five six seven eight\r\n",
        "\ufefffive six seven eight\none two three four",
        "log\nS-1\tx\nH-1\t-1\tone two three four\nH-1\t-2\tworse\nH-0\t-1\tfive six seven eight\n",
        '{"id": "b", "text": "one two three four"}\r\n\r\n{"id": "a", "text": "five six seven eight"}\r\n',
        '{"id": "0", "text": "five six seven eight"}\n{"id": "1", "text": "one two three four"}\n',
    ],
)
def test_outputs_are_matched_by_id(tmp_path, hypotheses):
    (tmp_path / "hyp").write_text(hypotheses, newline="")
    (tmp_path / "ref").write_text("a|five six seven eight\nb|one two three four\n")
    assert score(tmp_path / "hyp", tmp_path / "ref", "--protocol sacrebleu")["bleu4"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("hypotheses", "references", "protocol", "message"),
    [
        ("a\n", "a\nb\n", "wer", "has 1 sentences but"),
        ("x|a\n", "y|a\n", "wer", "lacks the id y"),
        ("x|a\nx|b\n", "x|a\n", "wer", "line 2: the id x occurs twice"),
        ("ok\nwet@@ ter\n", "ok\nwetter\n", "phoenix2014t", "sentence 2: holds the subword mark @@"),
        ("▁wet ter\n", "wetter\n", "sacrebleu", "subword mark ▁"),
        ("他今年四岁。\n", "他今年四岁。\n", "sacrebleu", "use --protocol csl-daily"),
        ("他今年四岁。\n", "他今年四岁。\n", "wer", "use --protocol csl-daily"),
        ("H-0\t-1\ta\nH-2\t-1\tb\n", "a\nb\n", "wer", "has no line H-1"),
        ('{"id": "x", "text": "a"}\n{"id": "y"', "a\nb\n", "wer", "line 2: not JSON with an id and a text"),
        ("a\n", "a\n", "bleu", "choose from phoenix2014t,"),
        ("", "", "wer", "nothing to score"),
    ],
)
def test_what_cannot_be_scored_is_refused(tmp_path, hypotheses, references, protocol, message):
    (tmp_path / "hyp").write_text(hypotheses)
    (tmp_path / "ref").write_text(references)
    assert message in sltunet("score", tmp_path / "hyp", tmp_path / "ref", "--protocol", protocol, fails=True)


@pytest.mark.parametrize("ends", [("", ""), ("\n \n", ""), ("", "\n\n"), ("\n", "\n")])
def test_decomposed_accents_and_empty_last_lines_change_no_score(tmp_path, ends):
    (tmp_path / "hyp").write_text("es wird ku\u0308hl im su\u0308den\n" + ends[0])
    (tmp_path / "ref").write_text("es wird kühl im süden\n" + ends[1])
    scores = score(tmp_path / "hyp", tmp_path / "ref", "--protocol phoenix2014t")
    assert [scores[key] for key in (*TEXT_KEYS, "sentences")] == pytest.approx([100] * 6 + [1])


def test_a_table_gives_the_references_that_the_protocol_scores(tmp_path):
    table = tmp_path / "table.CSV"
    table.write_text("Dev set\nID;Gloss;Text\nb;B C;one two three four\na;A;five six seven eight\n")
    assert sltunet_fairseq.score({"a": "A", "b": "B"}, table, "wer")["wer"] == pytest.approx(100 / 3)
    assert sltunet_fairseq.score(["one two three four", "five six seven eight"], table, "sacrebleu")["chrf"] == 100
    for content, message in (("id,text\na,b\n", "has no gloss"), ("a\n", "has no header with an id column")):
        table.write_text(content)
        assert message in sltunet("score", table, table, "--protocol wer", fails=True)


def test_real_output_in_the_order_of_its_names_is_not_scored_by_line(shared):
    late = dict(line.split("|") for line in read_lines(shared / "data/outputs/phoenix.dev.hyp-late.txt"))
    references = dict(line.split("|") for line in read_lines(shared / "data/outputs/phoenix.dev.ref.txt"))
    references = dict(sorted(references.items(), key=lambda row: row[1]))
    in_order = sltunet_fairseq.score([late[name] for name in references], references, "phoenix2014t")
    assert round(in_order["bleu4"], 2) == 20.36
    with pytest.raises(sltunet_fairseq.UserError, match="its lines are sorted by id"):
        sltunet_fairseq.score([late[name] for name in sorted(late, key=natural_order)], references, "phoenix2014t")


def test_help_and_scoring_do_not_import_torch(tmp_path):
    (tmp_path / "text").write_text("a b c d\n")
    (tmp_path / "table.csv").write_text("id,text\nx,a b c d\n")
    for arguments in ("--help", ["score", tmp_path / "text", tmp_path / "table.csv", "--protocol sacrebleu"]):
        (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
        assert run(sys.executable, "-m sltunet_fairseq", arguments, cwd=tmp_path)


def test_measures_declare_their_keys_direction_and_signature():
    version = sacrebleu.__version__
    assert (
        PROTOCOLS["phoenix2014t-wer"].signature
        == "phoenix2014t-wer|tokens:space|cleanup:phoenix|case:folded|costs:3,3,4"
    )
    assert PROTOCOLS["csl-daily"].signature == (
        f"csl-daily|tokens:characters|case:mixed|rouge:L,beta=1.2|sacrebleu:zh,exp,{version}|chrf:nc=6,nw=0"
    )
    for name, protocol in PROTOCOLS.items():
        assert name in PROTOCOL_HELP
        right, wrong = (sltunet_fairseq.score([line, "e"], ["aa bb cc dd", "e"], name) for line in ("aa bb cc dd", "x"))
        assert list(right.values) == protocol.keys
        for key in set(protocol.keys) - {"insertions"}:
            assert higher_is_better(key) == protocol.measure_of(key).higher_is_better == (right[key] > wrong[key])
    with pytest.raises(sltunet_fairseq.UserError, match="choose from wer,"):
        PROTOCOLS["wer"].measure_of("chrf")


def test_phoenix_2014_has_its_own_clean_up():
    line = "__ON__ qu-WAS poss-MEIN __PU__ lh-S0NNE SONNE ZEIGEN loc-NORDRAUM A B __OFF__"
    cleaned = "__ON__ WAS MEIN SONNE ZEIGEN-BILDSCHIRM NORD A+B __OFF__"
    assert PROTOCOLS["phoenix2014-wer"].words(line) == cleaned.split()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_rows_without_a_reference_do_not_count(protocol):
    hypotheses, references = ["a b c d e .", "x", "f"], ["a b c d f .", "y", "f"]
    expected = sltunet_fairseq.score(hypotheses, references, protocol, intervals=True)
    padded = ["u v w", "u", *hypotheses, "u"], ["", " ", *references, ""]
    assert sltunet_fairseq.score(*padded, protocol, intervals=True) == expected
    rules = PROTOCOLS[protocol]
    for measure in rules.measures:  # as validation adds them up, where a whole batch may lack references
        totals = rules.statistics(measure, *padded).sum(axis=0) + rules.statistics(measure, ["u"], [""]).sum(axis=0)
        assert measure.scores(totals.tolist()).items() <= expected.values.items()


def test_japanese_is_scored_by_characters(tmp_path):
    hypotheses, table = (ROOT / "tests/cases/score-japanese" / name for name in ("hyp.txt", "rows.tsv"))
    assert "scored by sacrebleu-char" in sltunet("prepare", tmp_path / "data", "--train", table, "--dev", table)
    assert round(score(hypotheses, table, "--protocol sacrebleu-char")["bleu4"], 2) == 91.22
    assert "use --protocol sacrebleu-char" in sltunet("score", hypotheses, table, "--protocol sacrebleu", fails=True)


GERMAN = ["am morgen regnet es im norden und im westen des landes sehr stark"] * 6


@pytest.mark.parametrize(
    ("lines", "protocol"),
    [
        (["พรุ่งนี้ฝนจะตกหนัก ทางภาคเหนือ"], "sacrebleu-char"),
        (["ថ្ងៃស្អែកនឹងមានភ្លៀង"], "sacrebleu-char"),
        (["ມື້ອື່ນຝົນຈະຕົກ"], "sacrebleu-char"),
        (["မနက်ဖြန် မိုးရွာမည်"], "sacrebleu-char"),
        (["སང་ཉིན་ཆར་པ་འབབ།"], "sacrebleu-char"),
        (["明日東京地方は大雨"], "sacrebleu-char"),
        ([*GERMAN, "あしたは雨がふるでしょう。"], "sacrebleu-char"),
        ([*GERMAN, "明天北方有大雨。"], "sacrebleu-zh"),
        ([*GERMAN, "你好。", "谢谢。"], "sacrebleu-zh"),
        (["他 今 年 四 岁 。"], "csl-daily"),
        (["er wohnt in 北京 ."], "sacrebleu"),
        (["あした は 雨 が ふる でしょう 。"], "sacrebleu"),
        (["내일은 비가 많이 오겠습니다", "غدا تمطر", "कल बारिश होगी"], "sacrebleu"),
    ],
)
def test_the_script_decides_the_protocol(lines, protocol):
    assert default_protocols(lines)["text"] == PROTOCOLS["sacrebleu"].fitted_to(lines).name == protocol
    assert sltunet_fairseq.score(lines, lines, protocol)["bleu1"] == pytest.approx(100)
    if protocol != "sacrebleu":
        with pytest.raises(sltunet_fairseq.UserError, match=f"use --protocol {protocol}$"):
            sltunet_fairseq.score(lines, lines, "phoenix2014t")


def test_chinese_lines_among_german_ones_count():
    hypotheses, references = GERMAN + ["我们不喜欢喝咖啡"] * 4, GERMAN + ["明天北方将有大雨"] * 4
    scores = sltunet_fairseq.score(hypotheses, references, "sacrebleu-zh")
    assert scores["bleu1"] == pytest.approx(100 * 78 / 110)
    assert scores["sacrebleu"] == pytest.approx(sacrebleu.corpus_bleu(hypotheses, [references], tokenize="zh").score)
    assert sltunet_fairseq.score(["ありがとう"], ["ありがとう"], "wer")["wer"] == 0  # a gloss is one word


SIGNS = ["BOOK", "DRINK", "GO", "HELP"]
CANDIDATES = [["book", "A"], ["A", "B", "C", "D", "DRINK"], ["A", "B", "C", "D", "E", "GO"], ["HELP HELP", "A"]]


@pytest.mark.parametrize("protocol", ["accuracy", "wer"])
def test_single_signs_get_top_1_and_top_5(tmp_path, protocol):
    (tmp_path / "ref").write_text("".join(f"c{row}|{sign}\n" for row, sign in enumerate(SIGNS)))
    for count, top5 in ((6, 50), (4, None)):
        lists = [listed[:count] for listed in CANDIDATES]
        printed = [
            json.dumps({"id": f"c{row}", "text": listed[0], "nbest": [{"text": text} for text in listed]})
            for row, listed in enumerate(lists)
        ]
        generated = [f"D-{row}\t-1\t{text}" for row, listed in enumerate(lists) for text in listed]
        best = [listed[0] for listed in lists]
        results = [sltunet_fairseq.score(best, SIGNS, protocol, candidates=lists).values]
        for lines in (printed[::-1], generated):
            (tmp_path / "hyp").write_text("\n".join(lines))
            results.append(score(tmp_path / "hyp", tmp_path / "ref", "--protocol", protocol))
        assert [(each["top1"], each.get("top5")) for each in results] == [(25, top5)] * 3
    compared = sltunet_fairseq.score(best, SIGNS, protocol, candidates=CANDIDATES, baseline=SIGNS, intervals=True)
    assert "top1" in compared.p_values and set(compared.intervals) - set(compared.p_values) == {"top5"}
    assert PROTOCOLS[protocol].wants_candidates([*SIGNS, ""]) == 5


def test_the_docs_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs/scoring.md").read_text()
    command, printed = re.search(r"\$ sltunet (score tests/.*?)\n(.*?\n)\n", page, re.S).groups()
    assert sltunet(command) == textwrap.dedent(printed)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {"sltunet_fairseq": sltunet_fairseq})
    for before, *cleaned in re.findall(
        r"\| `([^`]+)` \| (`[^`]+`|unchanged) \| `([^`]+)` \|\n", page.partition("| Step")[2]
    ):
        for name, after in zip(("phoenix2014t-wer", "phoenix2014-wer"), cleaned, strict=True):
            assert PROTOCOLS[name].words(before) == after.replace("unchanged", before).strip("`").upper().split()


def test_sentences_get_no_accuracy():
    references = ["RAIN SOON", "BUS LATE", "YES"]
    assert "top1" not in sltunet_fairseq.score(references, references, "wer").values
    assert PROTOCOLS["wer"].wants_candidates(references) == PROTOCOLS["sacrebleu"].wants_candidates(SIGNS) == 1
    with pytest.raises(sltunet_fairseq.UserError, match="accuracy is for single signs; use --protocol wer"):
        sltunet_fairseq.score(references, references, "accuracy")
    assert sltunet_fairseq.score(["ice", "go"], ["ice cream", "go"], "accuracy")["top1"] == 50
