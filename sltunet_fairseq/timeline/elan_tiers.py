"""A model's output as ELAN tiers, in a new file or in a copy of the user's.

The XML is extended in place. A library's model of the format would drop whatever it does not know.
"""

import mimetypes
import os
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, TreeBuilder, indent

from defusedxml.ElementTree import DefusedXMLParser

from ..corpora.eaf import Document
from ..data.video import VIDEO_SUFFIXES
from ..errors import UserError
from .given_spans import time_origin

ANNOTATOR = "sltunet (a model's output)"
TIER_TYPE = "sltunet-output"
SCHEMA = {
    "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd"
}
DOCUMENT_ORDER = ("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE")
HEADER_ORDER = ("MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Annotation(NamedTuple):
    start: int  # milliseconds in the recording
    end: int
    value: str


def write_elan(
    scratch: Path, output: Path, tiers: dict[str, list[Annotation]], media: Path | None, original: Path | None
) -> None:
    """Writes to `scratch` what will be `output`."""
    document = Document(original) if original else None
    root = _copy_of(document.path) if document else _new_document()
    origin = time_origin(document, media or document.path) if document else 0
    if media and not (document and document.videos):
        _link(_child(root, "HEADER"), media, output)
    writer = _TierWriter(root, origin, output)
    for name, annotations in tiers.items():
        for lane in _without_overlaps(annotations):
            writer.add(name, lane)
    if not any(each.get("LINGUISTIC_TYPE_ID") == TIER_TYPE for each in root.iter("LINGUISTIC_TYPE")):
        kind = Element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=TIER_TYPE, TIME_ALIGNABLE="true")
        _insert(root, kind, DOCUMENT_ORDER)
    indent(root, "    ")
    ElementTree(root).write(scratch, "UTF-8", xml_declaration=True)


def _new_document() -> Element:
    date = datetime.now().astimezone().isoformat(timespec="seconds")
    root = Element("ANNOTATION_DOCUMENT", SCHEMA, AUTHOR=ANNOTATOR, DATE=date, FORMAT="3.0", VERSION="3.0")
    SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    return root


def _copy_of(path: Path) -> Element:
    parser = DefusedXMLParser(target=TreeBuilder(insert_comments=True, insert_pis=True))
    parser.feed(path.read_bytes().lstrip())
    root = parser.close()
    if root.tag != "ANNOTATION_DOCUMENT":
        raise UserError(f"{path}: is no ELAN file; check the path")
    return root


def _insert(parent: Element, element: Element, order: Sequence[str]) -> Element:
    """After the others of its kind, as the schema demands."""
    earlier = order[: order.index(element.tag) + 1]
    parent.insert(max((place for place, each in enumerate(parent, 1) if each.tag in earlier), default=0), element)
    return element


def _child(root: Element, tag: str) -> Element:
    found = root.find(tag)
    return _insert(root, Element(tag), DOCUMENT_ORDER) if found is None else found


def _link(header: Element, media: Path, output: Path) -> None:
    """ELAN plays a video. Poses and features are only named, as a linked file."""
    media = media.absolute()
    relative = "./" + quote(Path(os.path.relpath(media, output.absolute().parent)).as_posix())
    if media.suffix.lower() in VIDEO_SUFFIXES:
        kind = mimetypes.guess_type(media.name)[0] or "video/*"
        link = Element("MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), RELATIVE_MEDIA_URL=relative, MIME_TYPE=kind)
    else:
        link = Element(
            "LINKED_FILE_DESCRIPTOR", LINK_URL=media.as_uri(), RELATIVE_LINK_URL=relative, MIME_TYPE="unknown"
        )
    if not any(each.attrib == link.attrib for each in header):
        _insert(header, link, HEADER_ORDER)


def _without_overlaps(annotations: list[Annotation]) -> list[list[Annotation]]:
    """The annotations of one tier may not overlap, so those that do go to further tiers."""
    lanes: list[list[Annotation]] = [[]]
    for annotation in sorted(annotations, key=lambda each: each.start):
        free = next((lane for lane in lanes if not lane or lane[-1].end <= annotation.start), None)
        if free is None:
            lanes.append([annotation])
        else:
            free.append(annotation)
    return lanes


class _TierWriter:
    def __init__(self, root: Element, origin: int, output: Path) -> None:
        self._root, self._origin, self._output = root, origin, output
        self._slots = _child(root, "TIME_ORDER")
        self._counter = self._last_used_property(_child(root, "HEADER"))
        self._slot_ids = self._unused("ts", "TIME_SLOT_ID", 0)
        last_used = (self._counter.text or "").strip()
        self._annotation_ids = self._unused("a", "ANNOTATION_ID", int(last_used) if last_used.isdecimal() else 0)

    def add(self, name: str, annotations: list[Annotation]) -> None:
        taken = {tier.get("TIER_ID") for tier in self._root.iter("TIER")}
        name = next(each for number in count(1) if (each := f"{name}-{number}".removesuffix("-1")) not in taken)
        tier = Element("TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=TIER_TYPE, ANNOTATOR=ANNOTATOR)
        _insert(self._root, tier, DOCUMENT_ORDER)
        for start, end, value in annotations:
            slots = {"TIME_SLOT_REF1": self._slot(start), "TIME_SLOT_REF2": self._slot(end)}
            annotation_id = next(self._annotation_ids)
            holder = SubElement(
                SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", slots, ANNOTATION_ID=annotation_id
            )
            SubElement(holder, "ANNOTATION_VALUE").text = _NOT_IN_XML.sub("\ufffd", value)
            self._counter.text = annotation_id.removeprefix("a")  # ELAN numbers its next annotation from here

    def _slot(self, time: int) -> str:
        if time < self._origin:
            raise UserError(
                f"{self._output}: there is signing at {time / 1000:g} s, but the ELAN file's time begins at "
                f"{self._origin / 1000:g} s of its video; write a new ELAN file, or give --spans"
            )
        name = next(self._slot_ids)
        SubElement(self._slots, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time - self._origin))
        return name

    def _unused(self, prefix: str, attribute: str, last_used: int) -> Iterator[str]:
        numbers = (each.get(attribute, "").removeprefix(prefix) for each in self._root.iter())
        highest = max([last_used, *(int(number) for number in numbers if number.isdecimal())])
        return (f"{prefix}{number}" for number in count(highest + 1))

    @staticmethod
    def _last_used_property(header: Element) -> Element:
        found = header.find("PROPERTY[@NAME='lastUsedAnnotationId']")
        if found is None:
            found = _insert(header, Element("PROPERTY", NAME="lastUsedAnnotationId"), HEADER_ORDER)
            found.text = "0"
        return found
