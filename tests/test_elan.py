"""ELAN files, against the EAF specification."""

import random
import shutil
from itertools import count, pairwise
from xml.etree.ElementTree import Element, ElementTree, SubElement

import pytest
from helpers import ROOT, sltunet

from sltunet_fairseq.corpora.annotations import ImportOptions
from sltunet_fairseq.corpora.elan import read_elan
from sltunet_fairseq.errors import UserError

CASES = ROOT / "tests/cases"
CONSTRAINTS = ["free", "Time_Subdivision", "Included_In", "Symbolic_Subdivision", "Symbolic_Association"]


def read(path, **columns):
    return read_elan(path, "train", ImportOptions(columns)).columns


def prepare(tmp_path, eaf, flags, **options):
    return sltunet("prepare", tmp_path / "data", "--train", eaf, "--dev", eaf, flags, **options)


@pytest.mark.parametrize(
    ("case", "tiers", "glosses"),
    [
        ("elan-two-handed-sign", "right,left", ["I BOOK READ", "DOOR KNOCK KNOCK"]),
        ("elan-two-handed-sign", "left, right", ["I BOOK READ", "DOOR KNOCK KNOCK"]),
        ("elan-repeated-gloss", "gloss", ["DOOR KNOCK KNOCK", "I TEA WANT I"]),
        ("elan-unaligned-slots", "gloss", ["TOMORROW TRAIN EARLY LEAVE", "BUS LATE"]),
    ],
)
def test_reported_cases(tmp_path, case, tiers, glosses):
    prepare(tmp_path, CASES / case / "talk.eaf", f"--column text=text --column 'gloss={tiers}'")
    assert (tmp_path / "data/train.gloss").read_text().splitlines() == glosses


def test_the_videos_time_origin_is_added():
    found = read(CASES / "elan-time-origin/talk.eaf", text="text", gloss="gloss")
    assert (found["start"], found["end"]) == (["2.4", "3.2"], ["2.88", "3.68"])


def test_each_signer_has_their_own_video(tmp_path):
    pytest.importorskip("av")
    case = CASES / "elan-two-signers-two-videos"
    tiers = "--column text=text-s2 --column gloss=gloss-s2"
    prepare(tmp_path, case / "talk.eaf", [tiers, "--videos", case / "videos"])
    assert "talk-s2.mp4" in (tmp_path / "data/train.clips.tsv").read_text()
    with pytest.raises(UserError, match="gloss-s1 has the participant 's1'"):
        read(case / "talk.eaf", text="text-s2", gloss="gloss-s1,gloss-s2")

    unnamed = tmp_path / "talk.eaf"
    unnamed.write_text((case / "talk.eaf").read_text().replace('PARTICIPANT="s', 'PARTICIPANT="signer '))
    shutil.rmtree(tmp_path / "data")
    refusal = prepare(tmp_path, unnamed, [tiers, "--videos", case / "videos"], fails=True)
    assert "links 2 videos, talk-s1.mp4 and talk-s2.mp4" in refusal
    assert read(unnamed, text="text-s2", video="s2")["video"] == ["talk-s2.mp4"]
    prepare(tmp_path, unnamed, tiers)  # text alone needs no choice


class Eaf:
    """Writes a document, with each tier's annotations in a random order, since that order means nothing."""

    def __init__(self, rng):
        self.rng, self.numbers, self.root = rng, count(1), Element("ANNOTATION_DOCUMENT")
        self.header, self.order = SubElement(self.root, "HEADER"), SubElement(self.root, "TIME_ORDER")
        for name in CONSTRAINTS:
            constraint = {} if name == "free" else {"CONSTRAINTS": name}
            SubElement(self.root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=name, **constraint)

    def tier(self, name, constraint="free", parent=None, **attributes):
        attributes |= {} if constraint == "free" else {"PARENT_REF": parent.get("TIER_ID")}
        return SubElement(self.root, "TIER", TIER_ID=name, LINGUISTIC_TYPE_REF=constraint, **attributes)

    def slot(self, time=None):
        value = {} if time is None else {"TIME_VALUE": str(time)}
        return SubElement(self.order, "TIME_SLOT", TIME_SLOT_ID=f"ts{next(self.numbers)}", **value).get("TIME_SLOT_ID")

    def _add(self, tier, kind, value, **attributes):
        name, wrapper = f"a{next(self.numbers)}", Element("ANNOTATION")
        SubElement(SubElement(wrapper, kind, ANNOTATION_ID=name, **attributes), "ANNOTATION_VALUE").text = value
        tier.insert(self.rng.randint(0, len(tier)), wrapper)
        return name

    def aligned(self, tier, value, first, last):
        return self._add(tier, "ALIGNABLE_ANNOTATION", value, TIME_SLOT_REF1=first, TIME_SLOT_REF2=last)

    def timed(self, tier, value, start, end):
        return self.aligned(tier, value, self.slot(start), self.slot(end))

    def referring(self, tier, values, parent):
        names = []
        for value in values:
            previous = {"PREVIOUS_ANNOTATION": names[-1]} if names else {}
            names.append(self._add(tier, "REF_ANNOTATION", value, ANNOTATION_REF=parent, **previous))
        return names

    def write(self, path):
        ElementTree(self.root).write(path, self.rng.choice(["utf-8", "utf-16", "iso-8859-1"]), xml_declaration=True)
        return path


def add_glosses(eaf, tiers, constraint, glosses, sentence, slots, start):
    """Each sign takes 400 ms. Returns the annotations that hold the glosses."""
    rng, (main, left) = eaf.rng, tiers
    if constraint == "Symbolic_Association":
        return eaf.referring(main, [" ".join(glosses)], sentence)
    if constraint == "Symbolic_Subdivision":
        return eaf.referring(main, glosses, sentence)
    times = range(start, start + 400 * len(glosses), 400)
    if constraint == "Time_Subdivision":
        edges = pairwise([slots[0], *(eaf.slot(rng.choice([None, None, time])) for time in times[1:]), slots[1]])
        return [eaf.aligned(main, gloss, *pair) for gloss, pair in zip(glosses, edges, strict=True)]
    for gloss, time in zip(glosses, times, strict=True):
        for hand in rng.choice([[main], [left], [main, left]]):
            eaf.timed(hand, gloss, time + rng.choice([0, 40, 80]), time + 400 - rng.choice([0, 40, 80]))
    return []


def add_signer(eaf, signer):
    """Returns the rows that the signer's tiers hold, and the names of the gloss tiers."""
    rng, origin = eaf.rng, eaf.rng.choice([0, 1500])
    url = f"file:///C:/my%20corpus/talk%20{signer}.mp4"
    SubElement(eaf.header, "MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE="video/mp4", TIME_ORIGIN=str(origin))
    is_translated, constraint = rng.random() < 0.5, rng.choice(CONSTRAINTS)
    top = eaf.tier(f"utterance-{signer}" if is_translated else f"text-{signer}", PARTICIPANT=signer)
    translation = eaf.tier(f"text-{signer}", "Symbolic_Association", top) if is_translated else None
    hands = [eaf.tier(f"{hand}-{signer}", constraint, top, PARTICIPANT=signer) for hand in ("right", "left")]
    is_relabelled = "Subdivision" in constraint and rng.random() < 0.5
    labels = eaf.tier(f"label-{signer}", "Symbolic_Association", hands[0])
    rows, start = [], rng.randrange(1000)
    for number in range(rng.randint(1, 4)):
        glosses = rng.choices(["TÜR", "KNOCK", "I"], k=rng.randint(1, 5))
        text, end = f"{signer} says <{number}>", start + 400 * len(glosses)
        slots = eaf.slot(start), eaf.slot(end)
        sentence = eaf.aligned(top, "" if is_translated else text, *slots)
        if is_translated:
            eaf.referring(translation, [text], sentence)
        written = ["?"] * len(glosses) if is_relabelled else glosses
        for name, gloss in zip(
            add_glosses(eaf, hands, constraint, written, sentence, slots, start), glosses, strict=False
        ):
            eaf.referring(labels, [gloss], name)
        times = [str((time + origin) / 1000) for time in (start, end)]
        rows.append((signer, text, " ".join(glosses), f"talk {signer}.mp4", *times))
        start = end + rng.choice([0, 700])
    return rows, [tier.get("TIER_ID") for tier in ([labels] if is_relabelled else hands)]


def test_random_documents_give_their_known_rows(tmp_path):
    for seed in range(300):
        eaf = Eaf(random.Random(seed))
        SubElement(eaf.header, "MEDIA_DESCRIPTOR", MEDIA_URL="talk.wav", MIME_TYPE="audio/x-wav", TIME_ORIGIN="70")
        signers = {signer: add_signer(eaf, signer) for signer in ["s12", "s1"][: eaf.rng.randint(1, 2)]}
        texts = ",".join(f"text-{signer}" for signer in signers)
        glosses = ",".join(tier for _, tiers in signers.values() for tier in tiers)
        found = read(eaf.write(tmp_path / "talk.eaf"), text=texts, gloss=glosses)
        rows = zip(*(found[field] for field in ("signer", "text", "gloss", "video", "start", "end")), strict=True)
        assert sorted(rows) == sorted(row for expected, _ in signers.values() for row in expected), seed


@pytest.mark.parametrize(
    ("right", "left", "glosses"),
    [
        ([(0, 420, "GO")], [(380, 800, "GO")], "GO GO"),
        ([(0, 400, "GO"), (400, 800, "GO")], [(0, 800, "GO")], "GO GO"),
        ([(0, 800, "GO")], [(0, 400, "GO"), (400, 800, "GO")], "GO GO"),
        ([(100, 300, "THANK YOU")], [(0, 900, "LIST")], "LIST THANK_YOU"),
    ],
)
def test_two_hands(tmp_path, right, left, glosses):
    eaf = Eaf(random.Random(1))
    for name, spans in {"text": [(0, 1000, "go")], "right": right, "left": left}.items():
        tier = eaf.tier(name)
        for start, end, value in spans:
            eaf.timed(tier, value, start, end)
    assert read(eaf.write(tmp_path / "talk.eaf"), text="text", gloss="right,left")["gloss"] == [glosses]


def test_sentences_without_times_get_no_invented_ones(tmp_path):
    pytest.importorskip("av")
    eaf = Eaf(random.Random(1))
    turn = eaf.tier("turn")
    text, free = eaf.tier("text", "Symbolic_Subdivision", turn), eaf.tier("free")
    gloss = eaf.tier("gloss", "Symbolic_Subdivision", text)
    first, second = eaf.referring(text, ["rain is coming", "late"], eaf.timed(turn, "", 0, 2000))
    eaf.referring(gloss, ["RAIN", "SOON"], first)
    eaf.referring(gloss, ["LATE"], second)
    eaf.timed(free, "SOON", 900, 1300)
    path = eaf.write(tmp_path / "talk.eaf")
    assert read(path, text="text", gloss="gloss")["gloss"] == ["RAIN SOON", "LATE"]
    flags = ["--column text=text --videos", CASES / "elan-time-origin/videos"]
    assert "no times of its own; align it in ELAN" in prepare(tmp_path, path, flags, fails=True)
    with pytest.raises(UserError, match="cannot be placed"):
        read(path, text="text", gloss="free")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('ANNOTATION_REF="a1"', 'ANNOTATION_REF="a99"', "refers to missing annotations"),
        ('PARENT_REF="text"', 'PARENT_REF="gloss"', "depends on itself"),
        ("milliseconds", "PAL-frames", "PAL-frames"),
        ("</TIER>", "", "not a readable ELAN file"),
    ],
)
def test_broken_documents_are_named(tmp_path, old, new, message):
    (tmp_path / "talk.eaf").write_text((CASES / "elan-repeated-gloss/talk.eaf").read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        read(tmp_path / "talk.eaf", text="text", gloss="gloss")
