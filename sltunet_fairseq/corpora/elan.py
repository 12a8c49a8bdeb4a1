"""ELAN files: each annotation on a text tier is a sentence, and its glosses are those within its time span."""

import re
from bisect import bisect_left
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ..data.feature_files import files_in
from ..errors import UserError
from ..text.cleanup import squeeze
from .annotations import Annotations, ImportOptions
from .eaf import Document, Medium, Span
from .spans import UNALIGNED
from .videos import ALTERNATIVES


def read_elan(path: Path, split: str, options: ImportOptions) -> Annotations:
    annotations, outside, empty = Annotations(path), 0, 0
    for file in files_in(path, (".eaf",)) if path.is_dir() else [path]:
        document = Document(file)
        name = file.relative_to(path).with_suffix("").as_posix() if path.is_dir() else file.stem
        sentences: list[tuple[Span, dict[str, object]]] = []
        for text_tier, gloss_tiers in _tiers_by_signer(document, options.columns).items():
            signs = _signs(document, gloss_tiers, text_tier, options.gloss_separator)
            rows, unused = _rows(document, text_tier, signs, options.columns)
            sentences += rows
            outside += unused
        for number, (sentence, row) in enumerate(sorted(sentences, key=lambda pair: pair[0].start)):
            if sentence.value.strip() or row.get("gloss"):
                annotations.add(f"{file}, at {sentence.start / 1000:.2f} s", {"id": f"{name}.{number:05}", **row})
            else:
                empty += 1
    if outside:
        annotations.notes.append(f"{outside:,} glosses lie outside every sentence and are left out")
    if empty:
        annotations.notes.append(f"{empty:,} annotations with neither text nor glosses are left out")
    return annotations


def _tiers_by_signer(document: Document, columns: dict[str, str]) -> dict[str, list[str]]:
    """Each text tier's gloss tiers. In a dialogue, one signer's glosses never go into the other's sentences."""
    texts, glosses = (_tier_names(document, columns.get(field, "")) for field in ("text", "gloss"))
    if not texts:
        raise UserError(
            f"{document.path}: name the tiers with --column text=TIER and --column gloss=TIER[,TIER]; "
            f"it has {', '.join(document.tiers)}"
        )
    if len(texts) == 1 and len({document.signer(tier) for tier in glosses} - {""}) <= 1:
        return {texts[0]: glosses}
    paired: dict[str, list[str]] = {text: [] for text in texts}
    for gloss in glosses:
        signer, root = document.signer(gloss), document.lineage(gloss)[-1]
        related = [text for text in texts if document.lineage(text)[-1] == root]
        fitting = related or [text for text in texts if signer and document.signer(text) == signer]
        if len(fitting) != 1:
            raise UserError(
                f"{document.path}: the tier {gloss} has the participant {signer!r}, as {len(fitting)} of the text "
                "tiers do; name one text tier for each signer, and only those signers' gloss tiers"
            )
        paired[fitting[0]].append(gloss)
    return paired


def _tier_names(document: Document, given: str) -> list[str]:
    if document.has(given):  # even with a comma in it
        return [given]
    return list(dict.fromkeys(name if document.has(name) else name.strip() for name in given.split(",") if name))


def _signs(document: Document, tiers: list[str], text_tier: str, separator: str | None) -> list[Span]:
    """What the gloss tiers hold together, each sign once."""
    sentence_tier = document.segmented_by(text_tier)
    sentences_have_times = all(sentence.is_aligned for sentence in document.spans(text_tier))
    signs: list[Span] = []
    for tier in tiers:
        if not sentences_have_times and sentence_tier not in document.lineage(tier):
            raise UserError(
                f"{document.path}: the tier {text_tier} has annotations without times, so the glosses of {tier} "
                "cannot be placed in them; align them in ELAN"
            )
        holds_sentences = document.segmented_by(tier) == sentence_tier
        between = separator or (" " if holds_sentences else None)
        spans = [replace(span, value=_glosses(span.value, between)) for span in document.spans(tier)]
        signs = _with_other_hand(signs, [span for span in spans if span.value])
    return signs


def _glosses(value: str, separator: str | None) -> str:
    """A gloss of several words stays one gloss."""
    glosses = squeeze(value).split(separator) if separator else [squeeze(value)]
    return " ".join("_".join(gloss.split()) for gloss in glosses if gloss.strip())


def _with_other_hand(signs: list[Span], hand: list[Span]) -> list[Span]:
    """A two-handed sign is written on both hands' tiers, seldom with the very same times."""
    merged = list(signs)
    unpaired: dict[str, deque[int]] = defaultdict(deque)
    for place in sorted(range(len(signs)), key=lambda place: signs[place].start):
        unpaired[signs[place].value].append(place)
    for span in sorted(hand, key=lambda span: span.start):
        places = unpaired[span.value]
        while places and signs[places[0]].start < span.start and not _coincide(signs[places[0]], span):
            places.popleft()
        if places and _coincide(twin := signs[places[0]], span):
            merged[places.popleft()] = replace(twin, start=min(twin.start, span.start), end=max(twin.end, span.end))
        else:
            merged.append(span)
    return merged


def _coincide(first: Span, second: Span) -> bool:
    """Whether they share half of the shorter one. Hands that take turns overlap less."""
    shared = min(first.end, second.end) - max(first.start, second.start)
    return 2 * shared >= min(first.end - first.start, second.end - second.start)


def _rows(
    document: Document, tier: str, signs: list[Span], columns: dict[str, str]
) -> tuple[list[tuple[Span, dict[str, object]]], int]:
    """Each sentence with its row, and how many signs are in none of them."""
    signer = document.signer(tier)
    video = _video(document, signer, columns.get("video"))
    # By its middle, because glosses often overhang a sentence's edge by a few frames.
    by_middle = sorted(signs, key=_middle)
    rows, used = [], set[int]()
    for sentence in document.spans(tier):
        first, stop = (bisect_left(by_middle, time, key=_middle) for time in (sentence.start, sentence.end))
        used.update(range(first, stop))
        row: dict[str, object] = {"signer": signer, "text": sentence.value}
        if columns.get("gloss"):
            row["gloss"] = " ".join(sign.value for sign in sorted(by_middle[first:stop], key=lambda sign: sign.start))
        row["video"] = video.name
        for edge, time in (("start", sentence.start), ("end", sentence.end)):
            row[edge] = (time + video.origin) / 1000 if sentence.is_aligned else UNALIGNED
        rows.append((sentence, row))
    return rows, len(signs) - len(used)


def _middle(span: Span) -> float:
    return (span.start + span.end) / 2


def _video(document: Document, signer: str, choice: str | None) -> Medium:
    """If several videos remain, the row names them all, which is an error only once its video is needed."""
    videos = document.videos or [Medium(document.path.stem, 0)]
    if choice:
        named = [video for video in videos if choice in (video.name, PurePosixPath(video.name).stem)]
        videos = named or [video for video in videos if choice in video.name]
        if not videos:
            linked = ", ".join(video.name for video in document.videos) or "none"
            raise UserError(f"{document.path}: no video's name holds {choice!r}; it links {linked}")
    if signer:
        videos = [video for video in videos if _words(signer) in _words(video.name)] or videos
    return videos[0] if len(videos) == 1 else Medium(ALTERNATIVES.join(video.name for video in videos), 0)


def _words(name: str) -> str:
    """With a space on both sides of each, so that s1 is not found in s12."""
    words = re.findall(r"[^\W_]+", name.casefold())
    return f" {' '.join(words)} "
