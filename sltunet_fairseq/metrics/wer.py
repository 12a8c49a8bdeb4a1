"""The word alignment of the field's WER script. Libraries break ties otherwise, and so count other errors."""

from collections.abc import Sequence

GAP, SUBSTITUTION = 3, 4


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """Pairs of (reference word, hypothesis word). None marks a deletion or an insertion."""
    cost = [[GAP * column for column in range(len(hypothesis) + 1)]]
    for word in reference:
        above, row = cost[-1], [cost[-1][0] + GAP]
        for column, other in enumerate(hypothesis):
            row.append(min(above[column] + SUBSTITUTION * (word != other), row[-1] + GAP, above[column + 1] + GAP))
        cost.append(row)

    pairs: list[tuple[str | None, str | None]] = []
    i, j = len(reference), len(hypothesis)
    while i or j:
        if i and j and cost[i][j] == cost[i - 1][j - 1] + SUBSTITUTION * (reference[i - 1] != hypothesis[j - 1]):
            i, j = i - 1, j - 1
            pairs.append((reference[i], hypothesis[j]))
        elif j and cost[i][j] == cost[i][j - 1] + GAP:
            j -= 1
            pairs.append((None, hypothesis[j]))
        else:
            i -= 1
            pairs.append((reference[i], None))
    return pairs[::-1]
