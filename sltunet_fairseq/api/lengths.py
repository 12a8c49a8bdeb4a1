"""How long a sentence may be for a model, which has never seen one much longer than its training clips."""

import logging

from ..errors import UserError
from ..limits import MAX_STEPS
from ..saved.card import Card
from .clips import Source

FAR_LONGER, LEAST_ROOM = 2, 32  # times the longest training clip, and steps after the stride beyond it
USUAL_SECONDS, USUAL_STEPS = 30.0, 400  # stand in for that clip where a model has no record of it
REMEDY = "find its sentences with --segment, or give them with --spans"


def sentence_seconds(card: Card, rate: float) -> tuple[float, float]:
    """The least and the most. `rate` is that of the model's steps before the stride."""
    shortest, longest = card.clip_steps
    if longest:
        return shortest / rate, longest / rate
    return 0.0, min(USUAL_SECONDS, (MAX_STEPS - 1) * card.signs.stride / rate)


def checked_length(source: Source, card: Card, where: str) -> Source:
    steps, stride = len(source.content), card.signs.stride
    _, longest = card.clip_steps
    if longest and steps > max(FAR_LONGER * longest, longest + LEAST_ROOM * stride):
        raise UserError(
            f"{where}: has {steps:,} steps, but the longest training clip had {longest:,}; {REMEDY}, "
            "or add --allow-long if it is one sentence"
        )
    is_unusual = steps * source.step_seconds > USUAL_SECONDS if source.step_seconds else steps > USUAL_STEPS * stride
    if is_unusual and not longest:
        logging.getLogger(__name__).warning(
            "warning: %s: its %d steps are taken as one sentence; if it is a recording, %s", where, steps, REMEDY
        )
    return source
