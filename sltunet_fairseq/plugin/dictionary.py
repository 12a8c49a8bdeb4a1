"""The dictionary through which fairseq's commands print: always plain text."""

from collections.abc import Sequence

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..metrics.protocols import ScoringProtocol
from ..text import AnyVocabulary
from ..text.vocabulary import EOS, PAD, UNK

SPELLED = 1 << 24  # past any vocabulary


class TextDictionary(Dictionary):
    """Sources and references travel as shifted code points, so that a character outside the vocabulary survives."""

    # Set once the model is known. fairseq-generate takes the dictionary before that.
    vocabulary: AnyVocabulary
    side: str
    protocol: ScoringProtocol

    def __init__(self) -> None:
        super().__init__(add_special_symbols=False)
        self.pad_index, self.unk_index, self.eos_index, self.bos_index = PAD, UNK, EOS, EOS

    def spell(self, line: str) -> Tensor:
        return torch.from_numpy(np.frombuffer(line.encode("utf-32-le"), "<u4").astype(np.int64) + SPELLED)

    def spell_all(self, lines: Sequence[str]) -> Tensor:
        return pad_sequence([self.spell(line) for line in lines], batch_first=True, padding_value=PAD)

    def string(self, tensor: Tensor, *_: object, **__: object) -> str:
        ids = tensor.tolist()
        if ids and ids[0] >= SPELLED:
            return "".join(chr(index - SPELLED) for index in ids if index >= SPELLED)
        return self.vocabulary.decode(ids, self.side)
