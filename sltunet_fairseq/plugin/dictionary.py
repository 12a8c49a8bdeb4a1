"""The dictionary through which fairseq's commands print: always plain text."""

from collections.abc import Sequence

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..metrics.protocols import ScoringProtocol
from ..text.vocabulary import EOS, PAD, UNK, Vocabulary


class TextDictionary(Dictionary):
    """Sources and references travel as code points past the vocabulary, so that an unknown character in one survives."""

    def __init__(self, vocabulary: Vocabulary, side: str, protocol: ScoringProtocol) -> None:
        super().__init__(add_special_symbols=False)
        self.vocabulary, self.side, self.protocol = vocabulary, side, protocol
        self.symbols, self.count = list(vocabulary.pieces), [1] * len(vocabulary)
        self.pad_index, self.unk_index, self.eos_index, self.bos_index = PAD, UNK, EOS, EOS

    def spell(self, line: str) -> Tensor:
        return torch.from_numpy(np.frombuffer(line.encode("utf-32-le"), "<u4").astype(np.int64) + len(self.vocabulary))

    def spell_all(self, lines: Sequence[str]) -> Tensor:
        return pad_sequence([self.spell(line) for line in lines], batch_first=True, padding_value=PAD)

    def string(self, tensor: Tensor, *_: object, **__: object) -> str:
        ids, size = tensor.tolist(), len(self.vocabulary)
        if ids and ids[0] >= size:
            return "".join(chr(index - size) for index in ids if index >= size)
        return self.vocabulary.decode(ids, self.side)
