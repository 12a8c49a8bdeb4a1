"""The options of the SLTUNET architecture. The defaults are the paper's system 15."""

from dataclasses import dataclass

from ..errors import UserError
from ..flags import option, require_at_least, require_choice, require_rates, training_option

NORMALIZE_HELP = "standardise each feature dimension with the training set's statistics"


@dataclass
class PoseConfig:
    pose_dim: int = option(0, "width of the pose front end; 0 reads poses as plain features", part="front_end")
    pose_step: int = option(1, "frames for each step that the pose front end gives: 1, 2, 4, 8 or 16", part="front_end")
    pose_dropout: float = training_option(0.15, "dropout in the pose front end")


@dataclass
class SltunetConfig(PoseConfig):
    embed_dim: int = option(256, "model width")
    ffn_dim: int = option(4096, "feed-forward width")
    heads: int = option(4, "attention heads")
    modality_layers: int = option(1, "layers of the visual encoder, and of the textual encoder")
    shared_layers: int = option(5, "layers of the shared encoder")
    decoder_layers: int = option(6, "decoder layers")
    separate_decoders: bool = option(False, "one decoder for glosses and another for text")
    pre_norm: bool = option(False, "normalise before each sublayer, not after it")
    relative_positions: int = option(0, "add relative positions to self-attention, up to this distance")
    ctc_placement: str = option("shared", "the encoder whose output the CTC head reads: shared or visual")
    normalize_features: bool = option(False, NORMALIZE_HELP)
    temporal_kernel: int = option(0, "width of a convolution over the projected features (odd; 0 for none)")
    dropout: float = training_option(0.4, "residual dropout")
    input_dropout: float = training_option(0.3, "dropout on the encoder's and decoder's input")
    attention_dropout: float = training_option(0.3, "dropout on attention weights")
    activation_dropout: float = training_option(0.5, "dropout inside the feed-forward layers")
    layer_dropout: float = training_option(0.0, "chance of skipping a layer in a training step")
    init_gain: float = training_option(0.5, "scales the variance of Xavier initialisation")

    def check(self) -> None:
        require_rates(self, "dropout", "input_dropout", "attention_dropout", "activation_dropout", "layer_dropout")
        require_at_least(1, self, "ffn_dim", "heads", "decoder_layers")
        require_at_least(
            0, self, "modality_layers", "shared_layers", "relative_positions", "temporal_kernel", "init_gain"
        )
        require_choice("ctc_placement", self.ctc_placement, ("shared", "visual"))
        if self.embed_dim < 4 or self.embed_dim % 2 or self.embed_dim % self.heads:
            raise UserError(
                f"--embed-dim {self.embed_dim} must be even, at least 4, and a multiple of --heads {self.heads}"
            )
        if self.temporal_kernel and self.temporal_kernel % 2 == 0:
            raise UserError(f"--temporal-kernel must be odd, not {self.temporal_kernel}")
