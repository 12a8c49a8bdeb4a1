"""Starting a new model from a trained one, whose vocabulary or features may differ."""

from ..errors import UserError
from ..nn.network import Network
from ..text import AnyVocabulary
from .card import Card
from .model_files import SavedModel


def _shared_rows(new: AnyVocabulary, old: AnyVocabulary, side: str) -> tuple[list[int], list[int]]:
    units = old.units(side)
    if getattr(old, "space_after", False) and not getattr(new, "space_after", False):
        # The authors' units mark a word's end and ours its start: whole words and inner pieces still correspond.
        units = [" " + unit[:-1] if unit.endswith(" ") else unit for unit in units]
    rows = {unit: index for index, unit in enumerate(units)}
    pairs = [(index, rows[unit]) for index, unit in enumerate(new.units(side)) if unit in rows]
    return [index for index, _ in pairs], [index for _, index in pairs]


def warm_start(network: Network, card: Card, sources: list[SavedModel]) -> list[str]:
    """Copy what fits into `network`. Returns a report."""
    state, report = network.state_dict(), []
    fresh = dict.fromkeys(state)
    for source in sources:
        whole, partial = [], []
        for name, weight in state.items():
            trained, side = source.weights.get(name), network.unit_tables.get(name)
            if trained is None or trained.shape[1:] != weight.shape[1:] or (not side and trained.shape != weight.shape):
                continue
            fresh.pop(name, None)
            if side is None:
                whole.append(weight.copy_(trained).numel())
                continue
            new_rows, old_rows = _shared_rows(card.vocabulary, source.card.vocabulary, side)
            units = len(card.vocabulary.units(side))
            blank = [-1] * (len(weight) - units)
            weight[new_rows + blank] = trained[old_rows + blank].to(weight.dtype)
            partial.append(f"  kept {len(new_rows):,} of {units:,} units in {name}")
        if not whole:
            raise UserError(
                f"{source.where}: none of its weights fit this model; give --init-from a model of the same kind"
            )
        report += [f"starting from {source.where}: kept {len(whole)} whole tensors ({sum(whole):,} weights)", *partial]
    return [*report, f"not taken from there: {', '.join(fresh) or 'nothing'}"]
