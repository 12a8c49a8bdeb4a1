"""Whether a model fits some data, and what several models can do together."""

from collections.abc import Sequence

from ..data.prepared import Corpus
from ..data.sign_format import SignFormat
from ..errors import UserError
from ..files import read_lines
from ..flags import require_choice
from ..metrics.protocols import ScoringProtocol, find_protocol
from ..tasks import CASCADE, EVAL_TASKS, main_task, stages
from ..text.vocabulary import Vocabulary
from .card import Card


def require_same_vocabulary(card: Card, corpus: Corpus, where: object) -> None:
    # The other kinds of vocabulary are the model's own affair, since a prepared folder holds plain text.
    if isinstance(card.vocabulary, Vocabulary) and card.vocabulary.fingerprint != corpus.vocabulary.fingerprint:
        raise UserError(
            f"{where} has the vocabulary {card.vocabulary.fingerprint}, but {corpus.folder} has "
            f"{corpus.vocabulary.fingerprint}; use the data that it was trained "
            f"on, or prepare with --vocab-from {where}"
        )


def require_same_signs(card: Card, corpus: Corpus, where: object) -> None:
    if not any(task.signed for task in card.tasks):
        return
    theirs = SignFormat.of(corpus)
    if card.reads_video and not theirs.frame_rate:
        raise UserError(f"{where} reads videos, which {corpus.folder} does not have; prepare with --videos")
    if theirs.frame_rate and not card.reads_video:
        raise UserError(f"{where} reads features, which {corpus.folder} does not have; run `sltunet extract`")
    if (theirs.width or theirs.frame_rate) and (differences := card.signs.differences(theirs)):
        ours, others = (" and ".join(f"{each[0]} {each[side]}" for each in differences) for side in (1, 2))
        raise UserError(
            f"{where} takes signs with {ours}, but {corpus.folder} has {others}; "
            "prepare them the same way, or fine-tune with --init-from"
        )


def protocol_for(corpus: Corpus, side: str, chosen: str = "") -> ScoringProtocol:
    """`chosen` is the user's, and otherwise it is the prepared folder's."""
    if chosen:
        return find_protocol(chosen)
    dev = corpus.folder / f"dev.{side}"
    return find_protocol(corpus.protocols[side]).fitted_to(read_lines(dev) if dev.is_file() else [])


def possible_tasks(cards: Sequence[Card]) -> list[str]:
    """What some models can do together."""

    def is_possible(name: str) -> bool:
        each_model_takes_part = all(set(card.tasks) & set(stages(name)) for card in cards)
        each_stage_has_a_model = all(any(stage in card.tasks for card in cards) for stage in stages(name))
        return each_model_takes_part and each_stage_has_a_model

    return list(filter(is_possible, EVAL_TASKS))


def choose_task(name: str | None, cards: Sequence[Card], where: object) -> str:
    possible = possible_tasks(cards)
    if not all(card.tasks for card in cards):
        raise UserError(f"{where}: only extracts features; use `sltunet extract`, or train it with --init-from")
    name = name or (main_task(cards[0].tasks).value if possible != [CASCADE] else CASCADE)
    require_choice("task", name, EVAL_TASKS)
    if name not in possible:
        raise UserError(
            f"{where}: was never trained on {name}; choose from {', '.join(possible) or 'one model at a time'}"
        )
    return name
