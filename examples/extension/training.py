"""A loss term that reads the encoder's states, and a named size."""

from argparse import Namespace
from dataclasses import dataclass

from fairseq.criterions import register_criterion
from fairseq.models import register_model_architecture

from sltunet_fairseq import extend, plugin


@dataclass
class SmoothFlags(plugin.CriterionFlags):
    roughness_weight: float = extend.option(0.1, "weight of the distance between neighbouring encoder states")


class SmoothObjective(extend.Objective):
    terms = (*extend.Objective.terms, "roughness")

    def add_terms(self, loss: extend.Loss, output: extend.Output, batch: extend.Batch) -> None:
        distances = output.encoder_states.float().diff(dim=0).square().mean(1)
        in_one_sentence = batch.source.position[1:] > 0
        loss.add("roughness", distances[in_one_sentence], self.config.roughness_weight)


@register_criterion("smooth_ctc", dataclass=SmoothFlags)
class SmoothCriterion(plugin.SltunetCriterion):
    objective_class = SmoothObjective
    flags_class = SmoothFlags


@register_model_architecture("pooled_sltunet", "pooled_sltunet_tiny")
def tiny(args: Namespace) -> None:
    for name, size in {"embed_dim": 48, "ffn_dim": 96, "shared_layers": 1, "decoder_layers": 2}.items():
        setattr(args, name, getattr(args, name, size))
