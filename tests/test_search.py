import itertools
import math

import numpy as np
import pytest
import torch
from helpers import batch_of, random_pairs, small_network
from hypothesis import given
from hypothesis import strategies as st
from test_packing import DEVICES, VARIANTS

from sltunet_fairseq.batch import Batch
from sltunet_fairseq.nn.network import Emissions
from sltunet_fairseq.search import ctc
from sltunet_fairseq.search.beam import beam_search, best_continuations
from sltunet_fairseq.search.joint import CtcPrefixes
from sltunet_fairseq.search.options import SearchOptions
from sltunet_fairseq.search.repeats import RepeatGuard
from sltunet_fairseq.search.sampling import _draw, sample
from sltunet_fairseq.search.steps import Stepper
from sltunet_fairseq.tasks import Task


def search(network, task, sources, options, banned=(0, 1), method=beam_search):
    with torch.inference_mode():
        batch = Batch.of_task(task, sources).to(network.device)
        limits = options.limits(batch.source.lengths - 1)
        decoding = network.begin_decoding(batch, options.beam)
        found = method(Stepper([decoding], limits, banned, options, network.device), options)
        return [hypotheses[: options.nbest] for hypotheses in found]


def token_scores(network, task, source, tokens):
    """By one full pass, without any cache."""
    with torch.no_grad():
        logits = network(batch_of([(task, source, np.array(tokens), np.array([3]))]).to(network.device)).logits
    return logits.log_softmax(1)[range(len(tokens)), tokens].tolist()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("task", [Task.SIGN2GLOSS, Task.GLOSS2TEXT])
def test_cached_equals_full_decoding_whatever_the_batch(task, variant, device):
    network, options = small_network(**variant).to(device), SearchOptions(beam=3, nbest=3, max_len_b=30, min_len=20)
    sources = [source for kind, source, *_ in random_pairs(9) if kind is task]
    together = search(network, task, sources, options)
    assert max(len(found[0].tokens) for found in together) > 32  # past the cache's first size
    for source, found in zip(sources, together, strict=True):
        assert [each.tokens for each in search(network, task, [source], options)[0]] == [each.tokens for each in found]
        for each in found:
            assert each.token_scores == pytest.approx(token_scores(network, task, source, each.tokens), abs=1e-3)
            assert each.score == pytest.approx(sum(each.token_scores) / ((5 + len(each.tokens)) / 6), abs=1e-4)


@pytest.mark.parametrize("lenpen", [-1.0, 0.0, 1.0, 4.0])
def test_a_wide_beam_finds_the_very_best(lenpen):
    network, source, allowed = small_network(), np.array([5, 6, 2]), (3, 4)
    options = SearchOptions(beam=16, nbest=4, lenpen=lenpen, max_len_a=0, max_len_b=4)
    (found,) = search(
        network, Task.MT, [source], options, banned=[unit for unit in range(30) if unit not in (2, *allowed)]
    )
    every = [[*tokens, 2] for length in range(1, 5) for tokens in itertools.product(allowed, repeat=length)]
    every.sort(key=lambda tokens: -sum(token_scores(network, Task.MT, source, tokens)) / options.penalty(len(tokens)))
    assert [each.tokens for each in found] == every[:4]


@given(st.integers(1, 9), st.integers(2, 900), st.integers(0, 9))
def test_the_quick_top_k_is_exact(beams, size, seed):
    log_probs = torch.randn(2, beams, size, generator=torch.Generator().manual_seed(seed))
    scores, parents, tokens = best_continuations(log_probs.clone(), torch.zeros(2, beams), 2 * beams)
    assert torch.equal(scores, log_probs.flatten(1).topk(2 * beams).values)
    assert torch.equal(scores, log_probs[torch.arange(2)[:, None], parents, tokens])


def test_samples_follow_the_model():
    torch.manual_seed(0)
    network, source = small_network(), np.array([5, 6, 2])
    options = SearchOptions(beam=1000, nbest=1000, sampling=True, max_len_a=0, max_len_b=1)
    firsts = [each.tokens[0] for each in search(network, Task.MT, [source], options, method=sample)[0]]
    probs = np.exp([token_scores(network, Task.MT, source, [token, 2])[0] for token in range(3, 30)])
    assert np.bincount(firsts, minlength=30)[3:] / 1000 == pytest.approx(probs / probs.sum(), abs=0.04)
    options.sampling_topk = 1
    assert {each.tokens[0] for each in search(network, Task.MT, [source], options, method=sample)[0]} == {
        3 + probs.argmax()
    }


def labelings(log_probs):
    """Every label sequence's probability, by enumerating all paths."""
    found, blank = {}, log_probs.shape[1] - 1
    for path in itertools.product(range(blank + 1), repeat=len(log_probs)):
        labels = tuple(label for label, _ in itertools.groupby(path) if label != blank)
        found[labels] = found.get(labels, 0) + math.exp(log_probs[range(len(path)), path].sum())
    return found


@pytest.mark.parametrize("seed", range(4))
def test_ctc_searches_against_enumeration(seed):
    logits = 2 * torch.randn(5, 4, generator=torch.Generator().manual_seed(seed))
    log_probs = logits.log_softmax(1).numpy()
    exact = labelings(log_probs)
    best = sorted(exact, key=exact.get, reverse=True)[:5]
    found = ctc.prefix_beam_search(log_probs, 400)[:5]
    assert [tuple(labels) for labels, _ in found] == best
    assert [math.exp(score) for _, score in found] == pytest.approx([exact[labels] for labels in best], rel=1e-3)

    # Beside a longer clip, so that this one is padded.
    prefixes, total = CtcPrefixes(Emissions(torch.cat([logits, torch.zeros(7, 4)]), np.array([5, 7])), beams=1), 0.0
    tokens = parents = None
    for length, label in enumerate((1, 0, 2), 1):
        total += prefixes.step(tokens, parents)[0, 0, label].item()
        tokens, parents = torch.full((2, 1), label), torch.zeros(2, 1, dtype=torch.long)
        beginning = sum(probability for labels, probability in exact.items() if labels[:length] == (1, 0, 2)[:length])
        assert math.exp(total) == pytest.approx(beginning, rel=1e-3)


def test_joint_search_allows_a_repeated_unit_but_not_a_loop():
    class Looping:
        """Unsure of the first unit, then sure that it goes on for ever."""

        def step(self, tokens, parents):
            first, looping, ending = (
                torch.tensor([[0, 0, 0, 0.5, 0.5], [0, 0, 0.001, 0.999, 0], [0, 0, 0.3, 0.7, 0]]).add(1e-9).log()
            )
            return first.expand(1, 4, 5) if tokens is None else torch.where((tokens == 3)[:, :, None], looping, ending)

        def keep(self, sentences):
            pass

    emissions = Emissions(torch.tensor([[-9, -9, -9, 0, 0, -9], [-9, -9, -3, -9, -9, 0.0]]), np.array([2]))
    options = SearchOptions(beam=4, ctc_weight=0.4)
    stepper = Stepper([Looping()], np.array([60]), [0, 1], options, torch.device("cpu"), [CtcPrefixes(emissions, 4)])
    assert beam_search(stepper, options)[0][0].tokens == [4, 2]
    prefixes, unit = CtcPrefixes(emissions, 1), torch.tensor([[3]])
    prefixes.step(None, None)
    assert prefixes.step(unit, 0 * unit)[0, 0, 3].isnan()  # left to the decoder


def test_forced_alignment():
    log_probs = np.log(np.eye(3)[[2, 0, 0, 2, 0, 1, 1, 2]] + 0.01)
    assert ctc.greedy(log_probs)[0] == [0, 0, 1]
    assert ctc.align(log_probs, np.array([0, 0, 1])).tolist() == [[1, 3], [4, 5], [5, 7]]
    assert ctc.align(log_probs[:3], np.array([0, 0, 1])) is None


def test_top_p_keeps_the_fewest_likeliest_units_that_reach_it():
    torch.manual_seed(0)
    log_probs = torch.tensor([0.05, 0.5, 0.15, 0.3]).log().expand(1, 20_000, 4)
    for top_p, expected in ((0.4, [0, 1, 0, 0]), (0.7, [0, 5 / 8, 0, 3 / 8]), (0.9, [0, 10 / 19, 3 / 19, 6 / 19])):
        drawn = _draw(log_probs, SearchOptions(sampling=True, sampling_topp=top_p)).flatten()
        shares = (drawn.bincount(minlength=4) / len(drawn)).tolist()
        assert shares == pytest.approx(expected, abs=0.015)
        assert [share > 0 for share in shares] == [share > 0 for share in expected]


@given(st.lists(st.integers(3, 5), min_size=1, max_size=14), st.integers(1, 3), st.integers(1, 2))
def test_the_guard_bars_exactly_the_units_that_would_repeat_a_phrase_too_often(history, length, times):
    guard, log_probs = RepeatGuard(torch.ones(6, dtype=torch.long), length, times, 1, 1), torch.zeros(1, 1, 6)
    for unit in history:
        guard.advance(torch.tensor([[unit]]), torch.tensor([[0]]))
    guard.bar(log_probs)
    phrases = [history[start : start + length] for start in range(len(history))]
    expected = [len(history) >= length - 1 and phrases.count([*history, unit][-length:]) >= times for unit in (3, 4, 5)]
    assert log_probs[0, 0, 3:].isinf().tolist() == expected


def test_a_loop_is_three_words_and_not_three_pieces_of_one():
    def barred(history):
        starts_word = torch.tensor([0, 0, 0, 1, 0, 0, 1, 1])
        guard, log_probs = RepeatGuard(starts_word, 3, 2, 1, 1), torch.zeros(1, 1, 8)
        for unit in history:
            guard.advance(torch.tensor([[unit]]), torch.tensor([[0]]))
        guard.bar(log_probs)
        return log_probs[0, 0].isinf().nonzero().flatten().tolist()[1:]

    assert barred([3, 4, 5, 6, 3, 4, 5, 7, 3, 4]) == []
    assert barred([3, 4, 6, 7, 3, 4, 6, 7, 3, 4, 6]) == [7]
