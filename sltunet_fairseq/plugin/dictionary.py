"""The dictionary through which fairseq's commands print: always plain text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..text.vocabulary import EOS, PAD, UNK

if TYPE_CHECKING:
    from .task import SltunetTask

SPELLED = 1 << 24  # past any vocabulary


def spell(line: str) -> Tensor:
    """Sources and references travel as shifted code points, so that a character outside the vocabulary survives."""
    return torch.from_numpy(np.frombuffer(line.encode("utf-32-le"), "<u4").astype(np.int64) + SPELLED)


def spell_all(lines: Sequence[str]) -> Tensor:
    return pad_sequence([spell(line) for line in lines], batch_first=True, padding_value=PAD)


class TextDictionary(Dictionary):
    """It asks the task for the vocabulary, because fairseq-generate takes the dictionary before it loads a model."""

    def __init__(self, task: "SltunetTask") -> None:
        super().__init__(add_special_symbols=False)
        self.pad_index, self.unk_index, self.eos_index, self.bos_index = PAD, UNK, EOS, EOS
        self.task = task

    def string(self, tensor: Tensor, *_: object, **__: object) -> str:
        ids = tensor.tolist()
        if ids and ids[0] >= SPELLED:
            return "".join(chr(index - SPELLED) for index in ids if index >= SPELLED)
        return self.task.setup.decode(ids)
