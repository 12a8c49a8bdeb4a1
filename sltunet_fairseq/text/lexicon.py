"""Words for Chinese text, which has no spaces, so that a word there and the same word as a gloss are one unit."""

from collections.abc import Iterable, Sequence

from .cleanup import is_chinese

WRITTEN_SPACE = "\xa0"  # stands for a space that the text really has; clean-up leaves none of these in it


def learn_lexicon(glosses: Iterable[str], texts: Sequence[str]) -> list[str] | None:
    """The glosses of several characters, or None where the text needs no cutting."""
    words = set(glosses)
    if not words or not is_chinese(texts) or 2 * sum(" " in line for line in texts) > len(texts):
        return None
    return sorted(word for word in words if len(word) > 1)


class WordCutter:
    def __init__(self, lexicon: Iterable[str]) -> None:
        self._by_first: dict[str, list[str]] = {}
        for word in sorted(lexicon, key=len, reverse=True):
            self._by_first.setdefault(word[0], []).append(word)

    def __call__(self, line: str) -> list[str]:
        """From the left, the longest word of the lexicon, or else one character."""
        line, words, start = WRITTEN_SPACE.join(line.split()), [], 0
        while start < len(line):
            word = line[start]
            for known in self._by_first.get(word, ()):
                if line.startswith(known, start):
                    word = known
                    break
            words.append(word)
            start += len(word)
        return words
