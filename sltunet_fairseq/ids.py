"""The one rule by which an id finds its key or file, and what to say when it nearly does."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

_KNOWN_SUFFIXES = """3g2 3gp asf avi divx dv f4v flv gif m2t m2ts m2v m4v mjpeg mkv mov mp4 mpe mpeg mpg mts mxf ogv qt
    ts vob webm wmv y4m h5 hdf hdf5 json npy npz pickle pkl pose pt pth"""
_SUFFIXES = re.compile(rf"(?<=[^/])(?:\.(?:{'|'.join(_KNOWN_SUFFIXES.split())}))+$", re.IGNORECASE)

# Each way in which two spellings of one id differ, and what removes that difference.
_DIFFERENCES: dict[str, Callable[[str], str]] = {
    "Unicode form": lambda name: unicodedata.normalize("NFKC", name),
    "invisible characters": lambda name: re.sub("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]", "", name),
    "letter case": str.casefold,
    "a decimal point": lambda name: re.sub(r"(?<=\d)\.0+$", "", name),
    "leading zeros": lambda name: re.sub(r"(?<!\d)0+(?=\d)", "", name),
    "spaces": lambda name: "".join(name.split()),
    "hyphens or underscores": lambda name: re.sub("[-_\u2010-\u2015]", "", name),
    "its folder or suffix": lambda name: _tails(name)[-1],
}


def without_suffix(name: str) -> str:
    """`clip.mp4` and `clip.mp4.npy` are `clip`. Other dots are part of the name."""
    return _SUFFIXES.sub("", name)


def _tails(name: str) -> list[str]:
    """`a/b/c.mp4` gives `a/b/c`, `b/c` and `c`."""
    path = name.replace("\\", "/").replace(":", "%")  # OpenASL's files have % where its ids have a colon
    parts = [part for part in without_suffix(path).split("/") if part not in ("", ".")]
    return ["/".join(parts[depth:]) for depth in range(len(parts))] or [name]


def _blurred(name: str, keeping: str = "") -> str:
    for difference, remove in _DIFFERENCES.items():
        if difference != keeping:
            name = remove(name)
    return name


class NameIndex:
    """Keys, file names or another file's ids. Build it once: each question then takes constant time.

    An id fits a name that is equal to it, or else equal without media and feature suffixes, or else equal once one of
    the two has lost leading folders. So `recordings/clip1` fits `clip1.npy`, but `train/clip1` never fits `dev/clip1`.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    def candidates(self, name: str) -> list[str]:
        """The names that fit best. More than one means that the id is ambiguous."""
        if name in self._names:
            return [name]
        whole, *shorter = _tails(name)
        if whole in self._by_path:
            return self._by_path[whole]
        in_deeper_folders = self._by_tail.get(whole, [])
        in_fewer_folders = next((self._by_path[tail] for tail in shorter if tail in self._by_path), [])
        return in_deeper_folders + in_fewer_folders if in_fewer_folders else in_deeper_folders

    def pair(self, ids: Iterable[str]) -> dict[str, str]:
        """Each id's name, one to one. An id is left out if it fits none or several, or another id fits its name too."""
        found = {each: fitting[0] for each in ids if len(fitting := self.candidates(each)) == 1}
        claims = Counter(found.values())
        return {each: name for each, name in found.items() if each == name or claims[name] == 1}

    def near_miss(self, name: str) -> str | None:
        """Why an id was left unpaired, if a name comes close: "'A1' differs from it only in letter case"."""
        fitting = self.candidates(name)
        if len(fitting) > 1:
            return f"both {fitting[0]!r} and {fitting[1]!r} fit it"
        if fitting and fitting != [name]:
            return f"{fitting[0]!r} fits it, but fits another id too"
        other = next((other for other in self._by_blurred.get(_blurred(name), ()) if other != name), None)
        if other is None:
            return None
        causes = [cause for cause in _DIFFERENCES if _blurred(name, cause) != _blurred(other, cause)]
        return f"{other!r} differs from it only in {' and '.join(causes) or 'spelling'}"

    @cached_property
    def _by_path(self) -> dict[str, list[str]]:
        return self._grouped(lambda name: _tails(name)[:1])

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        return self._grouped(lambda name: _tails(name)[1:])

    @cached_property
    def _by_blurred(self) -> dict[str, list[str]]:
        return self._grouped(lambda name: [_blurred(name)])

    def _grouped(self, keys_of: Callable[[str], list[str]]) -> dict[str, list[str]]:
        groups: dict[str, list[str]] = {}
        for name in self._names:
            for key in keys_of(name):
                groups.setdefault(key, []).append(name)
        return groups


def near_miss(name: str, others: NameIndex | Iterable[str]) -> str | None:
    """A phrase that names the nearly equal id and the cause. To ask about many ids, pass one `NameIndex`."""
    return (others if isinstance(others, NameIndex) else NameIndex(others)).near_miss(name)
