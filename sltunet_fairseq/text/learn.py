"""Learning the joint vocabulary with sentencepiece."""

import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import sentencepiece

from ..errors import UserError
from .gloss_case import GlossCase
from .lexicon import learn_lexicon
from .vocabulary import EOS, FOREIGN_MARK, PAD, SPECIALS, UNK, Vocabulary

MERGES_ALONE, MERGES_WITH_MT = 1000, 8000  # the paper's
RESERVED_CHARACTERS = " \0▁▅"  # sentencepiece learns nothing from these


def learn_vocabulary(
    glosses: Sequence[str], texts: Sequence[str], mt_lines: Sequence[Sequence[str]] = (), size: int | None = None
) -> Vocabulary:
    """`size` counts all units. The default is every character, plus the paper's number of merges."""
    case = GlossCase.learn(glosses)
    words = Counter(case.fold(gloss) for line in glosses for gloss in line.split())
    untrained = Vocabulary([], [], case, lexicon=learn_lexicon(words, texts))
    for side, lines in (("text", texts), *zip(("foreign", "text"), mt_lines, strict=False)):
        for line in lines:
            words.update(untrained.words(line, side))
    characters = set("".join(words)) | {" "}
    least = len(characters) + len(SPECIALS)
    if size is None:
        # Where any character can be a word, joining each to its space takes that many merges more.
        size = least + (MERGES_WITH_MT if mt_lines else MERGES_ALONE)
        size += 0 if untrained.lexicon is None else len(characters)
    if size < least:
        raise UserError(f"--vocab-size {size} cannot hold the training text's characters; give at least {least}")
    pieces = _learn_pieces(words, size) if characters - set(RESERVED_CHARACTERS) else []
    pieces += sorted(characters.difference(pieces))  # sentencepiece reserves a few characters for itself
    known = set(pieces)
    # sentencepiece joins any two neighbours that spell a piece, the earliest piece first.
    merges = [
        [piece[:cut], piece[cut:]]
        for piece in pieces
        for cut in range(1, len(piece))
        if piece[:cut] in known and piece[cut:] in known
    ]
    return replace(untrained, pieces=[*SPECIALS, *pieces], merges=merges)


def _learn_pieces(words: Counter[str], size: int) -> list[str]:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in sorted(words.items())),
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",  # the default would rewrite Chinese punctuation
        split_by_unicode_script=False,  # a gloss such as $INDEX1 may become one unit
        split_by_number=False,
        max_sentence_length=1 << 16,
        pad_id=PAD,
        unk_id=UNK,
        eos_id=EOS,
        bos_id=-1,
        control_symbols=[FOREIGN_MARK],
        minloglevel=2,
    )
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    pieces = [learned.id_to_piece(index).replace("▁", " ") for index in range(len(SPECIALS), len(learned))]
    return [piece for piece in pieces if piece not in SPECIALS]


def with_whole_glosses(vocabulary: Vocabulary, lines: Sequence[str]) -> Vocabulary:
    """Add merges until each gloss is one unit. A sign does not spell its gloss, so a CTC head should not have to."""
    glosses = sorted({gloss for line in lines for gloss in line.split()})
    while True:
        spellings = [[vocabulary.pieces[unit] for unit in ids[:-1]] for ids in vocabulary.encode(glosses, "gloss")]
        merges = sorted({(first, rest[0]) for first, *rest in spellings if rest and "<unk>" not in (first, *rest)})
        if not merges:
            return vocabulary
        pieces = dict.fromkeys([*vocabulary.pieces, *(left + right for left, right in merges)])
        vocabulary = replace(vocabulary, pieces=list(pieces), merges=[*vocabulary.merges, *map(list, merges)])
