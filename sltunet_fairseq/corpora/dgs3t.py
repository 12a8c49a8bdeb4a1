"""DGS3-T, the paper's split of the Public DGS Corpus, from the corpus's ELAN files."""

import re
from pathlib import Path

from ..errors import Faults, UserError
from ..files import read_json
from .annotations import Annotations, ImportOptions
from .eaf import Document

FRAME_RATE = 50
DROPPED = ("$GEST-OFF", "$$EXTRA-LING-MAN")
_CORE = re.compile(r"([A-ZÄÖÜ$-]+\d*)[A-Z]*(:[\dA-Z]+(?:of\d+)?)?")


def normalize_gloss(gloss: str) -> str:
    """Without variant letters and other detail: SELBST1A becomes SELBST1."""
    gloss = gloss.replace("*", "").replace("^", "")
    core = _CORE.search(gloss)
    return core[1] + (core[2] or "") if core else gloss


def frame_at(milliseconds: float) -> int:
    """The authors' arithmetic, which is one frame early at some exact boundaries: it reproduces their clips."""
    return int(FRAME_RATE * (milliseconds / 1000))


def read_dgs3t(folder: Path, split: str, options: ImportOptions) -> Annotations:
    if options.split_file is None:
        raise UserError(f"{folder}: DGS3-T needs its list of documents; add --split-file split.3.0.0-uzh-document.json")
    lists = read_json(options.split_file)
    if not isinstance(lists, dict) or not isinstance(lists.get(split), list):
        raise UserError(f"{options.split_file}: has no list of {split} documents; check the path")
    annotations, faults, unglossed = Annotations(folder, protocol="sacrebleu"), Faults(), 0
    for name in lists[split]:
        with faults.collecting():
            unglossed += _add_document(annotations, Document(folder / f"{name}.eaf"), name)
    faults.raise_any()
    if unglossed:
        annotations.notes.append(f"{unglossed:,} sentences without glosses are left out, as the protocol prescribes")
    return annotations


def _add_document(annotations: Annotations, document: Document, name: str) -> int:
    """Returns the number of sentences left out. They keep their numbers, so ids have gaps."""
    number = unglossed = 0
    for participant in "AB":
        text_tier, hands = (
            f"Deutsche_Übersetzung_{participant}",
            [f"Lexem_Gebärde_{hand}_{participant}" for hand in "rl"],
        )
        signs = sorted(
            (span for tier in filter(document.has, hands) for span in document.spans(tier)), key=lambda s: s.start
        )
        for sentence in document.spans(text_tier) if document.has(text_tier) else ():
            own = [sign.value for sign in signs if sentence.start <= sign.start and sign.end <= sentence.end]
            if own:
                glosses = [gloss for gloss in map(normalize_gloss, " ".join(own).split()) if gloss not in DROPPED]
                annotations.add(
                    f"{document.path}, at {sentence.start / 1000:.2f} s",
                    {
                        "id": f"{name}.{number:05}",
                        "signer": f"{name}_{participant}",
                        "gloss": " ".join(glosses),
                        "text": sentence.value,
                        "video": f"{name}_1{participant.lower()}1",
                        "start": frame_at(sentence.start) / FRAME_RATE,
                        "end": frame_at(sentence.end) / FRAME_RATE,
                    },
                )
            number, unglossed = number + 1, unglossed + (not own)
    return unglossed
