"""What the training loop is fed."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sltunet_fairseq.data.augment import AugmentConfig, Augmenter
from sltunet_fairseq.data.batching import BatchLimits
from sltunet_fairseq.data.examples import Examples, SamplingConfig
from sltunet_fairseq.data.prepared import Split
from sltunet_fairseq.plugin.evaluation_data import EvaluationData, EvaluationEpochs
from sltunet_fairseq.plugin.training_data import TrainingData, TrainingEpochs
from sltunet_fairseq.tasks import Task
from sltunet_fairseq.text.learn import learn_vocabulary

VOCABULARY = learn_vocabulary(["REGEN"], ["regen und wind"])


def examples(rows, pairs=0, **sampling):
    columns = {
        "id": list(map(str, range(rows))),
        "gloss": ["REGEN " * (row % 5 + 1) for row in range(rows)],
        "text": ["wind"] * rows,
    }
    mt = dict.fromkeys(("foreign", "text"), ["regen"] * pairs) if pairs else {}
    split = Split("train", "train", columns, None, 1, mt, np.full(pairs, 2))
    return Examples(split, VOCABULARY, split.tasks, None, SamplingConfig(**sampling))


@settings(max_examples=40)
@given(st.integers(1, 50), st.none() | st.integers(6, 60), st.none() | st.integers(1, 17), st.integers(1, 4))
def test_every_example_is_seen_exactly_once(rows, max_tokens, max_sentences, shards):
    source, limits = examples(rows), BatchLimits(max_tokens, max_sentences)
    parts = [slice(rank, None, shards) for rank in range(shards)]
    training = [TrainingEpochs(TrainingData(source), limits, 1, part, 0, 1) for part in parts]
    evaluation = [EvaluationEpochs(EvaluationData(source.split, "gloss2text"), limits, part) for part in parts]
    for ranks in (training, training, evaluation):
        samples = [list(rank.next_epoch_itr()) for rank in ranks]
        assert len({len(own) for own in samples}) == 1  # else a process would wait for ever
        assert sorted(index for own in samples for sample in own for index in sample["indices"]) == list(range(rows))


def test_mt_is_mixed_evenly_and_used_up_before_it_repeats():
    source = examples(10, pairs=75)
    epochs = [source.epoch_order(1, epoch) for epoch in range(1, 6)]
    assert all((order < 10).reshape(-1, 4).sum(1).tolist() == [1] * 10 for order in epochs)
    pairs = [index for order in epochs for index in order if index >= 10]
    assert Counter(pairs[:75]) == Counter(pairs[75:]) == Counter(range(10, 85))
    assert not np.array_equal(epochs[0], source.epoch_order(2, 1))


def test_bpe_dropout_reaches_its_share_of_examples():
    source = examples(2000, bpe_dropout=0.95)
    batch = source.batch(range(2000), noise=(1,))
    assert (batch.target.lengths[batch.spans[Task.GLOSS2TEXT]] > 2).mean() == pytest.approx(0.6, abs=0.04)
    assert set(source.batch(range(50)).target.lengths[50:]) == {2}


def test_augmentation():
    clip, rng = np.arange(600, dtype=np.float32).reshape(100, 6), np.random.default_rng(0)

    def draws(**options):
        augmenter = Augmenter(AugmentConfig(**options), np.zeros(6), np.full(6, 2, np.float32))
        return [augmenter(clip, 1, rng) for _ in range(200)]

    assert all(np.array_equal(each, clip) for each in draws())
    lengths = [len(each) for each in draws(tempo_change=0.2)]
    assert 82 <= min(lengths) < 88 and 118 < max(lengths) <= 125
    shifts = np.array(draws(feature_shift=0.5)) - clip
    assert shifts.std(axis=1).max() < 1e-3
    assert shifts.std() == pytest.approx(1, abs=0.1)
