import numpy as np
import pytest
from helpers import sltunet
from hypothesis import given
from hypothesis import strategies as st

from sltunet_fairseq.errors import UserError
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.text.learn import learn_vocabulary
from sltunet_fairseq.text.vocabulary import UNK, Vocabulary

word = st.text(st.sampled_from("abAB$1-ßÄ他，▁<>"), min_size=1, max_size=7) | st.sampled_from(
    ["<eos>", "<aug>", "NULL"]
)
lines = st.lists(st.lists(word, min_size=1, max_size=5).map(" ".join), min_size=1, max_size=6)


@given(lines, lines, st.sampled_from([0, 0.3, 0.9]))
def test_training_text_survives_any_segmentation(glosses, texts, rate):
    vocabulary, rng = Vocabulary.from_json(learn_vocabulary(glosses, texts).to_json()), np.random.default_rng(0)
    for side, given_lines in (("gloss", glosses), ("text", [*texts, ""])):
        encoded = vocabulary.encode(given_lines, side, np.full(len(given_lines), rate), rng)
        assert [vocabulary.decode(ids, side) for ids in encoded] == given_lines
        assert vocabulary.count(given_lines, side).tolist() == [
            len(ids) for ids in vocabulary.encode(given_lines, side)
        ]


chinese = st.lists(st.text(st.sampled_from("他今天气。a1"), min_size=1, max_size=9), min_size=1, max_size=3).map(
    " ".join
)


@given(st.lists(chinese, min_size=1, max_size=4), st.lists(chinese, max_size=4), st.sampled_from([0, 0.5]))
def test_chinese_text_keeps_its_own_spaces_and_gains_none(glosses, texts, rate):
    texts = [*texts, *["今天天气" * 9] * 5]
    vocabulary = Vocabulary.from_json(learn_vocabulary(glosses, texts).to_json())
    assert vocabulary.lexicon is not None
    for side, given_lines in (("gloss", glosses), ("text", texts)):
        encoded = vocabulary.encode(given_lines, side, np.full(len(given_lines), rate), np.random.default_rng(0))
        assert [vocabulary.decode(ids, side) for ids in encoded] == given_lines


def test_a_chinese_word_is_the_same_unit_in_glosses_and_in_text():
    vocabulary = learn_vocabulary(["今天 天气 冷"], ["今天天气很冷。"], (["so cold"], ["很冷"]))
    (gloss,), (text,) = vocabulary.encode(["今天 天气 冷"], "gloss"), vocabulary.encode(["今天天气冷"], "text")
    assert (gloss.tolist(), len(text)) == (text.tolist(), 4)
    assert vocabulary.decode(vocabulary.encode(["so cold"], "foreign")[0][1:], "foreign") == "so cold"
    assert learn_vocabulary(["今天 冷"], ["今天 很 冷"]).lexicon is None  # already in words


def test_unknown_characters_and_glosses():
    vocabulary = learn_vocabulary(["REGEN poss-EUCH", "NORD"], ["regen im norden"])
    assert vocabulary.encode(["regen?"], "text")[0].tolist().count(UNK) == 1
    assert (
        vocabulary.decode(vocabulary.encode(["regen Poss-euch nordregen"], "gloss")[0], "gloss")
        == "REGEN poss-EUCH NORDREGEN"
    )


def test_a_vocabulary_too_small_is_refused():
    with pytest.raises(UserError, match="give at least 10"):
        learn_vocabulary([], ["abcde"], size=8)


def test_dropout_lengthens_text_as_subword_nmt_does(shared):
    """With 1K merges on this text, subword-nmt makes 18.3 pieces a sentence, and 28.6 at rate 0.2."""
    rows = [line.split("\t") for line in read_lines(shared / "data/phoenix2014t/train.tsv")[1:]]
    texts = [row[4] for row in rows]
    vocabulary = learn_vocabulary([row[3] for row in rows], texts)
    for rate, pieces in ((0, 18.3), (0.2, 28.6)):
        encoded = vocabulary.encode(texts, "text", np.full(len(texts), rate), np.random.default_rng(0))
        assert np.mean([len(ids) - 1 for ids in encoded]) == pytest.approx(pieces, rel=0.1)


def test_mt_preprocessing():
    assert sltunet("tokenize --language en", input="Hello, World!\n\n...\n") == "hello world\n\n...\n"
    assert sltunet("tokenize --language de --keep-punctuation --keep-case", input="Ja, gut.\n") == "Ja , gut .\n"
