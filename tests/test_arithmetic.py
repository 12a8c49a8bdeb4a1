"""The model's arithmetic, without any outside file."""

import json

import numpy as np
import pytest
import torch
from helpers import ROOT, batch_of, small_network
from torch import nn

import sltunet_fairseq
from sltunet_fairseq.data.examples import Examples, SamplingConfig
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.tasks import Task

STORED = ROOT / "tests/stored/v1"


def test_losses_gradients_and_search_scores_are_those_recorded():
    """Recorded for our own tiny model, by code that matched the authors' losses to 5e-6."""
    recorded, saved = json.loads((STORED / "arithmetic.json").read_text()), load_model(STORED / "model")
    corpus, card, network = Corpus(STORED / "data"), saved.card, saved.network()
    train = corpus.split("train")
    examples = Examples(train, card.vocabulary, card.tasks, card.ctc_task, SamplingConfig())
    loss = Objective(ObjectiveConfig())(network, examples.batch([*range(6), *range(len(train), len(train) + 3)]))
    loss.total.backward()
    norms = {name: weight.grad.norm().item() for name, weight in network.named_parameters() if weight.ndim > 1}
    assert loss.total.item() == pytest.approx(recorded["total"], rel=1e-5)
    assert {term: value.item() for term, value in loss.sums.items()} == pytest.approx(recorded["sums"], rel=1e-4)
    assert norms == pytest.approx(recorded["gradient_norms"], rel=1e-3)
    model = sltunet_fairseq.load(STORED / "model")
    for task, scores in recorded["scores"].items():
        assert [each.score for each in model.decode_split(corpus.split("dev"), task)] == pytest.approx(scores, rel=1e-4)


def as_torchs_layer(layer, pre_norm):
    decodes = hasattr(layer, "cross_attention")
    kind = nn.TransformerDecoderLayer if decodes else nn.TransformerEncoderLayer
    theirs = kind(16, 2, 24, dropout=0, layer_norm_eps=1e-8, norm_first=pre_norm)
    theirs.linear1, theirs.linear2 = layer.feed_forward.widen, layer.feed_forward.narrow
    attentions = {"self_attn": (layer.self_attention, ["query_key_value"])}
    attentions |= {"multihead_attn": (layer.cross_attention, ["query", "key_value"])} if decodes else {}
    for name, (ours, inputs) in attentions.items():
        attention = getattr(theirs, name)
        attention.in_proj_weight.data = torch.cat([getattr(ours, each).weight for each in inputs])
        attention.in_proj_bias.data = torch.cat([getattr(ours, each).bias for each in inputs])
        attention.out_proj = ours.output
    for number, part in enumerate([*(ours for ours, _ in attentions.values()), layer.feed_forward], 1):
        setattr(theirs, f"norm{number}", part.norm)
    return theirs


@pytest.mark.parametrize("pre_norm", [False, True])
def test_the_logits_are_those_of_torchs_own_layers(pre_norm):
    network, source, target = small_network(pre_norm=pre_norm), np.array([7, 9, 4, 2]), np.array([5, 8, 2])
    with torch.no_grad():
        for weight in network.parameters():
            weight.add_(0.1 * torch.randn_like(weight))  # so that no bias is zero
        angles = torch.arange(5)[:, None] * 10_000 ** (-torch.arange(8) / 7)
        positions = torch.cat([angles.sin(), angles.cos()], 1)
        words = network.embedding * 4 + network.embedding_bias
        x = network.input_norm(torch.cat([network.tags[:1], words[source]]) + positions)
        for layer in (*network.textual_encoder.layers, *network.shared_encoder.layers):
            x = as_torchs_layer(layer, pre_norm)(x)
        memory, y = network.encoder_norm(x), torch.cat([torch.zeros(1, 16), words[target[:-1]]]) + positions[:3]
        for layer in network.decoder.layers:
            y = as_torchs_layer(layer, pre_norm)(y, memory, nn.Transformer.generate_square_subsequent_mask(3))
        ours = network(batch_of([(Task.GLOSS2TEXT, source, target, None)])).logits
        torch.testing.assert_close(ours, network.decoder_norm(y) @ network.embedding.T, atol=1e-4, rtol=1e-4)
