"""When each gloss is signed, from the CTC head's alignment."""

from dataclasses import dataclass

import numpy as np

from ..nn.network import Clock
from ..text import AnyVocabulary
from . import ctc


@dataclass(frozen=True)
class GlossSpan:
    gloss: str
    start: int  # in steps of the input, before any stride
    end: int  # exclusive
    start_seconds: float | None = None  # in the recording, where the steps' rate is known
    end_seconds: float | None = None


def gloss_spans(
    log_probs: np.ndarray, clock: Clock, glosses: str | None, vocabulary: AnyVocabulary, steps: int, stride: int
) -> list[GlossSpan]:
    """Spans for `glosses`, or else for the head's own best path, in a clip of `steps` steps.

    CTC marks a gloss with a short peak, so each span reaches halfway to its neighbours' peaks. There are no spans if
    the clip is too short for the glosses.
    """
    words = (vocabulary.decode(ctc.greedy(log_probs)[0], "gloss") if glosses is None else glosses).split()
    if not words:
        return []
    labels, ending = _labels_by_gloss(words, vocabulary)
    peaks = ctc.align(log_probs, np.concatenate([*labels, ending]))
    if peaks is None:
        return []
    inner = _to_input_steps(_boundaries(peaks, labels), clock, stride)
    edges = [0, *inner.clip(0, steps).tolist(), steps]
    return [GlossSpan(word, edges[index], edges[index + 1]) for index, word in enumerate(words)]


def _labels_by_gloss(words: list[str], vocabulary: AnyVocabulary) -> tuple[list[np.ndarray], np.ndarray]:
    """Each gloss's CTC labels, and those that end every sentence."""
    *sentences, ending = map(vocabulary.ctc_labels, vocabulary.encode([*words, ""], "gloss"))
    return [labels[: len(labels) - len(ending)] for labels in sentences], ending


def _boundaries(peaks: np.ndarray, labels: list[np.ndarray]) -> np.ndarray:
    """In the head's outputs: halfway between each gloss's last peak and the next one's first."""
    firsts = np.cumsum([len(own) for own in labels])[:-1]
    return (peaks[firsts - 1, 1] + peaks[firsts, 0]) / 2


def _to_input_steps(outputs: np.ndarray, clock: Clock, stride: int) -> np.ndarray:
    return np.ceil((outputs - clock.offset) * clock.step).astype(int) * stride
