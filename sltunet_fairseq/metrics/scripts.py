"""Telling whether spaces mark a text's words, as scoring by words presumes."""

from collections.abc import Sequence

import regex

# Unicode's line-breaking class SA holds Thai, Lao, Khmer, Burmese and their relatives.
_OTHERS = r"\p{Hiragana}\p{Katakana}ー\p{Line_Break=SA}\p{Tibetan}\p{Yi}\p{Bopomofo}\p{Javanese}\p{Balinese}"
_HAN = regex.compile(r"\p{Han}")
_OTHER_LETTER = regex.compile(f"[{_OTHERS}]")
_ANY_LETTER = regex.compile(rf"[\p{{Han}}{_OTHERS}]")

# Sizes count a Chinese character as two letters. Between spaces, a larger mean than this is no longer a word.
WORD_SIZE, GLOSS_SIZE = 5, 8
NEGLIGIBLE = 0.02  # letters for each word of the whole text; with four to a word, that hides half a percent of it


def has_unspaced_script(lines: Sequence[str]) -> bool:
    return any(map(_ANY_LETTER.search, lines))


def only_han(lines: Sequence[str]) -> bool:
    """Whether Chinese characters are the text's one script without spaces, but for a stray letter."""
    text = "".join(lines)
    return len(_OTHER_LETTER.findall(text)) <= NEGLIGIBLE * len(_HAN.findall(text))


def lacks_spaces(lines: Sequence[str], glosses: bool = False) -> bool:
    """False for text that has been split into words, and for a name that another language's sentence quotes."""
    affected = [line.split() for line in lines if _ANY_LETTER.search(line)]
    sizes = [size for words in affected for word in words if (size := _size(word))]
    if sum(sizes) <= NEGLIGIBLE * sum(len(line.split()) for line in lines):
        return False
    mean_size = sum(sizes) / len(sizes)
    if glosses:
        return mean_size > GLOSS_SIZE
    in_one_piece = sum(len(words) == 1 for words in affected)
    return mean_size > WORD_SIZE or 2 * in_one_piece > len(affected)


def _size(word: str) -> int:
    return 2 * len(_HAN.findall(word)) + len(_OTHER_LETTER.findall(word))
