"""Starting a new model from a trained one, whose vocabulary or features may differ."""

import torch

from ..nn.network import Network
from .card import Card
from .model_files import SavedModel

BY_UNIT = ("embedding", "ctc_head.weight", "ctc_head.bias")  # one row for each vocabulary unit


def warm_start(network: Network, card: Card, source: SavedModel) -> list[str]:
    """Copy what fits into `network`. Returns a report."""
    old = source.card.vocabulary
    rows = {piece: index for index, piece in enumerate(old.pieces)}
    if old.space_after != card.vocabulary.space_after:  # only whole words and inner pieces can be told to be the same
        rows = {(" " + piece[:-1] if piece.endswith(" ") else piece): index for piece, index in rows.items()}
    shared = [(index, rows[piece]) for index, piece in enumerate(card.vocabulary.pieces) if piece in rows]
    new_rows, old_rows = (list(side) for side in zip(*shared, strict=True))
    same_features = source.card.feature_width == card.feature_width
    kept, fresh, report = [], [], []
    with torch.no_grad():
        for name, weight in network.state_dict().items():
            trained = source.weights.get(name)
            if trained is not None and name in BY_UNIT:
                blank = [-1] if name.startswith("ctc_head") else []
                weight[new_rows + blank] = trained[old_rows + blank]
                report.append(f"kept {len(shared):,} of {len(card.vocabulary):,} units in {name}")
            elif (
                trained is not None
                and trained.shape == weight.shape
                and (same_features or "front_end.project" not in name)
            ):
                weight.copy_(trained)
                kept.append(weight.numel())
            else:
                fresh.append(name)
    return [
        f"starting from {source.where}: kept {len(kept)} whole tensors ({sum(kept):,} weights)",
        *report,
        f"newly initialised: {', '.join(fresh) or 'nothing else'}",
    ]
