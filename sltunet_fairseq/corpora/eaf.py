"""The ELAN Annotation Format: tiers whose annotations all have times, whichever way the file gives them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from ..data.safe_load import reading
from ..data.video import VIDEO_SUFFIXES
from ..errors import UserError


@dataclass(frozen=True)
class Span:
    start: float  # milliseconds
    end: float
    value: str
    is_aligned: bool = True  # else the times are an even share of a longer span, and give only the order


@dataclass(frozen=True)
class Medium:
    name: str
    origin: int  # the milliseconds of the video that lie before the annotations' zero


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path, "ELAN file"):
            self._root = ElementTree.fromstring(path.read_bytes().lstrip())
            self.tiers = {tier.attrib["TIER_ID"]: tier for tier in self._root.iter("TIER")}
            self._slots = {slot.attrib["TIME_SLOT_ID"]: slot.get("TIME_VALUE") for slot in self._root.iter("TIME_SLOT")}
            self._times = {slot: float(time) for slot, time in self._slots.items() if time}
        for header in self._root.iter("HEADER"):
            if (units := header.get("TIME_UNITS", "milliseconds")) != "milliseconds":
                raise UserError(f"{path}: its times are in {units}, which ELAN ignores; check and save it in ELAN")
        self._spans: dict[str, dict[str, Span]] = {}

    def has(self, tier: str) -> bool:
        return tier in self.tiers

    def spans(self, tier: str) -> list[Span]:
        """In the file's order."""
        with reading(self.path, "ELAN file"):
            return list(self._spans_by_id(tier).values())

    def lineage(self, tier: str) -> list[str]:
        """The tier, its parent, and so on."""
        names: list[str] = []
        name: str | None = tier
        while name is not None:
            if name in names:
                raise UserError(f"{self.path}: the tier {name} depends on itself; restore the file")
            if not self.has(name):
                raise UserError(f"{self.path}: has no tier {name!r}; choose from {', '.join(self.tiers)}")
            names.append(name)
            name = self.tiers[name].get("PARENT_REF") or None
        return names

    def segmented_by(self, tier: str) -> str:
        """The tier that sets this one's boundaries. An association only adds a value to its parent's annotations."""
        constraints = {
            each.get("LINGUISTIC_TYPE_ID"): each.get("CONSTRAINTS") for each in self._root.iter("LINGUISTIC_TYPE")
        }
        for name in self.lineage(tier):
            if constraints.get(self.tiers[name].get("LINGUISTIC_TYPE_REF")) != "Symbolic_Association":
                break
        return name

    def signer(self, tier: str) -> str:
        participants = (self.tiers[name].get("PARTICIPANT", "").strip() for name in self.lineage(tier))
        return next(filter(None, participants), "")

    @cached_property
    def videos(self) -> list[Medium]:
        """Named by their files, with the folder where two of these have the same name."""
        origins = {}
        for medium in self._root.iter("MEDIA_DESCRIPTOR"):
            file = PureWindowsPath(unquote(medium.get("MEDIA_URL") or medium.get("RELATIVE_MEDIA_URL", "")))
            kind = medium.get("MIME_TYPE", "").lower()
            if kind.startswith("video") or (file.suffix.lower() in VIDEO_SUFFIXES and not kind.startswith("audio")):
                with reading(self.path, "ELAN file"):
                    origins[file] = int(medium.get("TIME_ORIGIN") or 0)
        depth = 1 if len({file.name for file in origins}) == len(origins) else 2
        return [Medium("/".join(file.parts[-depth:]), origin) for file, origin in origins.items()]

    def _spans_by_id(self, tier: str) -> dict[str, Span]:
        if tier not in self._spans:
            ancestors = self.lineage(tier)[1:]
            # The parent goes first, because it places the slots that it shares with this tier.
            parents = self._spans_by_id(ancestors[0]) if ancestors else {}
            references = list(self.tiers[tier].iter("REF_ANNOTATION"))
            if any(each.get("ANNOTATION_REF") not in parents for each in references):
                raise UserError(f"{self.path}: the tier {tier} refers to missing annotations; restore the file")
            aligned = self._alignable_spans(list(self.tiers[tier].iter("ALIGNABLE_ANNOTATION")))
            self._spans[tier] = aligned | _reference_spans(references, parents)
        return self._spans[tier]

    def _alignable_spans(self, annotations: list[Element]) -> dict[str, Span]:
        slots = [(each.attrib["TIME_SLOT_REF1"], each.attrib["TIME_SLOT_REF2"]) for each in annotations]
        self._place_along_chains(dict(slots))
        spans = {}
        for annotation, (first, last) in zip(annotations, slots, strict=True):
            is_aligned = bool(self._slots[first] and self._slots[last])
            span = Span(self._time(first), self._time(last), _value(annotation), is_aligned)
            spans[annotation.attrib["ANNOTATION_ID"]] = span
        return spans

    def _place_along_chains(self, following: dict[str, str]) -> None:
        """In a subdivision, each annotation ends on the slot where the next begins. Spread those without times."""
        for first in [slot for slot in following if slot in self._times]:
            between, slot = [], following.pop(first)
            while slot not in self._times and slot in following:
                between.append(slot)
                slot = following.pop(slot)
            if between and slot in self._times:
                times = np.linspace(self._times[first], self._times[slot], len(between) + 2)
                self._times.update(zip(between, times[1:-1].tolist(), strict=True))

    def _time(self, slot: str) -> float:
        return self._times[slot] if slot in self._times else self._times_by_order[slot]

    @cached_property
    def _times_by_order(self) -> dict[str, float]:
        """Any other slot without a time lies between its neighbours in the file's TIME_ORDER."""
        known = {place: float(time) for place, time in enumerate(self._slots.values()) if time}
        known = {-1: 0.0, **known, len(self._slots): max(known.values(), default=0) + len(self._slots)}
        times = np.interp(range(len(self._slots)), list(known), list(known.values()))
        return dict(zip(self._slots, times.tolist(), strict=True))


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE") or ""


def _reference_spans(annotations: list[Element], parents: dict[str, Span]) -> dict[str, Span]:
    """The annotations that refer to one parent share its time evenly."""
    by_parent = defaultdict(list)
    for annotation in annotations:
        by_parent[annotation.attrib["ANNOTATION_REF"]].append(annotation)
    spans = {}
    for name, siblings in by_parent.items():
        parent = parents[name]
        edges = np.linspace(parent.start, parent.end, len(siblings) + 1).tolist()
        is_aligned = parent.is_aligned and len(siblings) == 1
        for place, annotation in enumerate(_in_order(siblings)):
            span = Span(edges[place], edges[place + 1], _value(annotation), is_aligned)
            spans[annotation.attrib["ANNOTATION_ID"]] = span
    return spans


def _in_order(siblings: list[Element]) -> list[Element]:
    """Each names the one before it. Where some do not, the file's order decides."""
    names = {each.get("ANNOTATION_ID") for each in siblings}
    after = defaultdict(list)
    for annotation in siblings:
        previous = annotation.get("PREVIOUS_ANNOTATION")
        after[previous if previous in names else None].append(annotation)
    ordered, pending = [], after.pop(None, [])[::-1]
    while pending:
        ordered.append(pending.pop())
        pending += after.pop(ordered[-1].get("ANNOTATION_ID"), [])[::-1]
    if after:
        raise ValueError("annotations follow each other in a circle")
    return ordered
