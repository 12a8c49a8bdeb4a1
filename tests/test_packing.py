"""Packing, dropout, precision and compilation may change the speed and nothing else."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import batch_of, random_pairs, small_network
from hypothesis import given
from hypothesis import strategies as st

from sltunet_fairseq.data.batching import BatchLimits
from sltunet_fairseq.layout import pack
from sltunet_fairseq.nn.ctc_loss import ctc_losses
from sltunet_fairseq.nn.dropout import dropout, dropped_relu
from sltunet_fairseq.nn.linear import PackedLinear, gains_from_packing
from sltunet_fairseq.nn.losses import smoothed_cross_entropy
from sltunet_fairseq.nn.network import Emissions
from sltunet_fairseq.nn.objective import ONE_MEAN, Objective, ObjectiveConfig
from sltunet_fairseq.search.member import Member
from sltunet_fairseq.tasks import Task

VARIANTS = [
    {},
    {"pre_norm": True, "temporal_kernel": 3, "ctc_placement": "visual"},
    {"relative_positions": 3, "separate_decoders": True},
]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
WITHOUT_DROPOUT = dict.fromkeys(("dropout", "input_dropout", "attention_dropout", "activation_dropout"), 0.0)
lengths = st.integers(1, 150)


def gradients(network, loss):
    found = torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)
    return torch.cat([each.flatten() for each in found])


@given(st.lists(st.tuples(lengths, lengths), min_size=2, max_size=40), st.sampled_from([0, 128]), st.data())
def test_every_token_has_its_own_slot_in_its_pairs_row(pairs, min_slots, data):
    cut = data.draw(st.integers(1, len(pairs) - 1))
    groups = [slice(0, cut), slice(cut, len(pairs))]
    source, target = pack(np.array(pairs).T, groups, min_slots)
    assert (source.row == target.row).all()
    assert source.row[:cut].max() < source.row[cut:].min()
    for layout in (source, target, *map(source.part, groups)):
        tokens = torch.arange(1, layout.lengths.sum() + 1)
        assert torch.equal(layout.from_rows(layout.to_rows(tokens)), tokens)
        assert torch.equal(layout.to_rows(layout.sentence + 1) - 1, layout.owner)
        assert (layout.slot // layout.owner.size(1)).tolist() == layout.row[layout.sentence.numpy()].tolist()


@given(st.lists(lengths, max_size=70), st.none() | st.integers(1, 400), st.none() | st.integers(1, 20))
def test_batches_hold_every_example_once_within_their_limits(sizes, max_tokens, max_sentences):
    sizes, limits = np.array(sizes, dtype=np.int64), BatchLimits(max_tokens, max_sentences)
    for batches, cost in (
        (limits.packed(np.arange(len(sizes)), sizes), np.sum),
        (limits.padded(sizes), lambda own: len(own) * own.max()),
    ):
        assert sorted(index for batch in batches for index in batch) == list(range(len(sizes)))
        assert all(len(batch) <= (max_sentences or np.inf) for batch in batches)
        assert all(len(batch) == 1 or cost(sizes[batch]) <= (max_tokens or np.inf) for batch in batches)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("options", VARIANTS)
def test_packed_equals_one_by_one(options, device):
    network, objective = small_network(**options, **WITHOUT_DROPOUT).train().to(device), Objective(ObjectiveConfig())
    pairs = random_pairs(5)
    packed = objective(network, batch_of(pairs, 128).to(device)).total
    alone = sum(
        objective(network, batch_of([pair]).to(device)).total / (10 if pair[0] in ONE_MEAN else 5) for pair in pairs
    )
    torch.testing.assert_close(packed, alone)
    torch.testing.assert_close(gradients(network, packed), gradients(network, alone), atol=1e-5, rtol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(objective(network.eval(), batch_of(pairs).to(device)).total, packed)


def test_task_weights_scale_their_terms():
    network, batch = small_network(), batch_of(random_pairs(3))
    plain, weighted = (
        Objective(ObjectiveConfig(task_weights=text))(network, batch) for text in ("", "sign2gloss=3,mt=0")
    )
    torch.testing.assert_close(weighted.total - plain.total, 2 * plain.sums["sign2gloss"] / 3 - plain.sums["mt"] / 6)


def test_ctc_equals_torchs_on_the_whole_vocabulary():
    torch.manual_seed(0)
    steps, labels = (
        np.array([9, 2, 6, 3, 4]),
        [np.array(each, dtype=int) for each in ([1, 1, 2, 1], [3, 4, 5], [0], [2, 2], [])],
    )
    logits = torch.randn(steps.sum(), 8, requires_grad=True)
    ours, too_short = ctc_losses(Emissions(logits, steps), labels)
    rows = torch.nn.utils.rnn.pad_sequence(logits.log_softmax(1).split(steps.tolist()))
    theirs = F.ctc_loss(rows, torch.tensor(np.concatenate(labels)), steps.tolist(), [4, 3, 1, 2, 0], 7, "none", True)
    theirs = theirs * torch.tensor([1, 1, 1, 1, 0])  # a clip without glosses teaches nothing
    assert (too_short, ours[1].item()) == (1, 0)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (ours, theirs)))


def test_smoothed_loss_equals_torchs():
    logits, targets, weights = torch.randn(7, 11, requires_grad=True), torch.arange(7), torch.rand(7)
    ours = smoothed_cross_entropy(logits, targets, 0.1)
    theirs = F.cross_entropy(logits, targets, reduction="none", label_smoothing=0.1 * 11 / 10)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss @ weights, logits) for loss in (ours, theirs)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rate", [0.02, 0.3, 0.5, 0.9])
def test_dropout_keeps_its_rate_and_independence(rate, dtype, device):
    torch.manual_seed(0)
    ones = torch.ones(1001, 1003, dtype=dtype, device=device)
    first, second = dropout(ones, rate), dropout(ones, rate)
    assert first.float().mean().item() == pytest.approx(1, abs=0.015)
    dropped = first == 0
    assert dropped.float().mean().item() == pytest.approx(rate, abs=0.002)
    for other in (second == 0, dropped.roll(1, 0), dropped.roll(1, 1), dropped.roll(4, 1)):
        assert (dropped & other).float().mean().item() == pytest.approx(rate**2, abs=0.002)
    torch.manual_seed(0)
    assert torch.equal(dropout(ones, rate), first)


def test_gradients_pass_only_where_values_did():
    x = torch.randn(50, 50, requires_grad=True)
    for output, slope in ((dropped_relu(x, 0.5), 1), (dropout(x, 0.5), 2)):
        assert torch.equal(torch.autograd.grad(output.sum(), x)[0], (output != 0).float() * slope)


def test_a_search_has_the_weights_of_the_moment_and_leaves_the_network_alone():
    network, batch = small_network(embed_dim=256, ffn_dim=256), batch_of(random_pairs(2))
    for _ in range(2):
        searching = Member(network, None).network
        assert any(isinstance(module, PackedLinear) for module in searching.modules()) == gains_from_packing(
            torch.empty(256, 256)
        )
        with torch.no_grad():
            torch.testing.assert_close(searching(batch).logits, network(batch).logits, atol=1e-3, rtol=1e-3)
        for weight in network.parameters():
            weight.data.mul_(0.7)  # an edit that torch does not count
    assert not any(isinstance(module, PackedLinear) for module in network.modules())


def test_r_drop_adds_the_symmetric_divergence_of_two_passes():
    network, batch = small_network().train(), batch_of([pair for pair in random_pairs(3) if pair[0] is Task.MT])
    torch.manual_seed(5)
    passes = [network(batch).logits for _ in range(2)]
    torch.manual_seed(5)
    ours = Objective(ObjectiveConfig(label_smoothing=0, consistency_weight=3))(network, batch).total
    first, second = (logits.log_softmax(1) for logits in passes)
    divergences = [
        F.kl_div(*pair, log_target=True, reduction="none").sum(1) for pair in ((first, second), (second, first))
    ]
    likelihoods = [F.cross_entropy(logits, batch.target_tokens, reduction="none") for logits in passes]
    tokens = sum(likelihoods) / 2 + 3 * sum(divergences) / 2
    assert sum(divergences).min() > 0
    torch.testing.assert_close(ours, sum(own.mean() for own in tokens.split(batch.target.lengths.tolist())) / 3)
