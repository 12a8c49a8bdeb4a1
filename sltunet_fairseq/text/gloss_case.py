"""Glosses are lower-cased to share subwords with the text, and get their spelling back on output."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class GlossCase:
    upper: bool = False  # whether most glosses are written in capitals
    spellings: dict[str, str] = field(default_factory=dict)  # the exceptions, by lower-case form
    # Glosses that only case tells apart, and their lower-case form.
    unfolded: dict[str, str] = field(default_factory=dict)

    @classmethod
    def learn(cls, lines: Iterable[str]) -> "GlossCase":
        glosses = sorted({gloss for line in lines for gloss in line.split()})
        forms = Counter(gloss.lower() for gloss in glosses)
        upper = sum(map(str.isupper, glosses)) > sum(map(str.islower, glosses))
        unfolded = {gloss: gloss.lower() for gloss in glosses if forms[gloss.lower()] > 1}
        usual = cls(upper)
        spellings = {
            gloss.lower(): gloss for gloss in glosses if gloss not in unfolded and usual.restore(gloss.lower()) != gloss
        }
        return cls(upper, spellings, unfolded)

    def fold(self, gloss: str) -> str:
        return gloss if gloss in self.unfolded else gloss.lower()

    def restore(self, gloss: str) -> str:
        if gloss in self.unfolded:
            return gloss
        return self.spellings.get(gloss, gloss.upper() if self.upper else gloss)
