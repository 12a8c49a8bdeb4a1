"""Text clean-up that corpora and scoring protocols prescribe."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby

_HAN = re.compile("[\u3400-\u9fff]")
_NOT_LETTERS = re.compile(r"[\W_]+")
_SPELLED = re.compile(r"(?:[A-Z]|SCH|NN)(?:\+(?:[A-Z]|SCH|NN))*")


def squeeze(line: str) -> str:
    """Single spaces between words, whatever stood there, and an accented letter as one character (NFC)."""
    return " ".join(unicodedata.normalize("NFC", line).split())


def wording(line: str) -> str:
    """Equal for sentences that differ only in letter case, spacing and punctuation."""
    return _NOT_LETTERS.sub("", squeeze(line).casefold())


def join_subwords(line: str) -> str:
    """Undo subword-nmt's splits."""
    return re.sub(r"@@(?: |$)", "", line)


def is_chinese(lines: Iterable[str]) -> bool:
    text = "".join("".join(lines).split())
    return len(_HAN.findall(text)) * 2 > len(text)


def clean_phoenix_glosses(line: str) -> list[str]:
    """What PHOENIX-2014T's evaluation does to both sides before WER, in any letter case."""
    glosses: list[str] = []
    for gloss in line.upper().split():
        gloss = re.sub(r"__\w+?__|^(?:LOC-|CL-)+|-PLUSPLUS", "", gloss)
        gloss = re.sub(r"(?<=[A-Z]{2})RAUM$", "", gloss)
        previous = glosses[-1] if glosses else ""
        if (previous, gloss) == ("WIE", "AUSSEHEN"):
            glosses[-1] += "-AUSSEHEN"
        elif _SPELLED.fullmatch(previous) and _SPELLED.fullmatch(gloss):
            glosses[-1] += "+" + gloss
        elif gloss:
            glosses.append(gloss)
    return [gloss for gloss, _ in groupby(glosses)]


def tokenize(lines: Iterable[str], language: str, lower: bool, punctuation: bool) -> Iterator[str]:
    """The paper's preprocessing of MT text: Moses tokens, optionally lower-cased and without punctuation."""
    from sacremoses import MosesTokenizer  # takes half a second to import

    tokenizer = MosesTokenizer(language)
    for line in lines:
        tokens = tokenizer.tokenize(line, escape=False)
        if not punctuation:
            # A line of nothing but punctuation is kept, because an empty one could not be trained on.
            tokens = [token for token in tokens if any(unicodedata.category(c)[0] != "P" for c in token)] or tokens
        yield " ".join(tokens).lower() if lower else " ".join(tokens)
