"""When each gloss is signed, from the CTC head's alignment."""

from dataclasses import dataclass

import numpy as np

from ..text import AnyVocabulary
from . import ctc


@dataclass(frozen=True)
class GlossSpan:
    gloss: str
    start: int  # in steps of the input, before any stride
    end: int  # exclusive


def gloss_spans(
    log_probs: np.ndarray, glosses: str | None, vocabulary: AnyVocabulary, steps: int, stride: int
) -> list[GlossSpan]:
    """Spans for `glosses`, or else for the head's own best path, in a clip of `steps` steps.

    CTC marks a gloss with a short peak, so each span reaches halfway to its neighbours' peaks. There are no spans if
    the clip is too short for the glosses.
    """
    words = (vocabulary.decode(ctc.greedy(log_probs)[0], "gloss") if glosses is None else glosses).split()
    *units, end = vocabulary.encode([*words, ""], "gloss")
    labels = [
        vocabulary.ctc_labels(ids)[: len(vocabulary.ctc_labels(ids)) - len(vocabulary.ctc_labels(end))] for ids in units
    ]
    peaks = ctc.align(log_probs, np.concatenate([*labels, vocabulary.ctc_labels(end)])) if words else None
    if peaks is None:
        return []
    firsts = np.cumsum([len(own) for own in labels])[:-1]
    between = (peaks[firsts - 1, 1] + peaks[firsts, 0]) / 2
    # A head with more outputs than steps also reads the tag; one with fewer has pooled over time.
    strided = -(-steps // stride)
    between = between - 1 if len(log_probs) > strided else between * strided / len(log_probs)
    edges = [0, *(np.ceil(between).astype(int) * stride).clip(0, steps).tolist(), steps]
    return [GlossSpan(word, *edges[index : index + 2]) for index, word in enumerate(words)]
