"""The rule by which an id finds its key or file."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sltunet_fairseq.ids import NameIndex, near_miss


@pytest.mark.parametrize(
    ("ids", "names", "paired"),
    [
        (["a.mp4", "b"], ["a", "b.MP4.npy"], {"a.mp4": "a", "b": "b.MP4.npy"}),
        (["x/a", "b", "x\\c"], ["a", "y/b", "x/c"], {"x/a": "a", "b": "y/b", "x\\c": "x/c"}),
        (["talk-00:01.5"], ["talk-00%01.5.mp4"], {"talk-00:01.5": "talk-00%01.5.mp4"}),
        (["train/a"], ["dev/a"], {}),
        (["a"], ["train/a", "dev/a"], {}),
        (["train/a", "dev/a"], ["a"], {}),
        (["a", "x/a"], ["a"], {"a": "a"}),
        (["talk.00001"], ["talk"], {}),
    ],
)
def test_ids_pair_only_where_it_is_unambiguous(ids, names, paired):
    assert NameIndex(names).pair(ids) == paired


paths = st.sets(st.text("ab/", min_size=1, max_size=4).flatmap(lambda name: st.sampled_from([name, f"{name}.mp4"])))


@given(paths, paths)
def test_pairs_are_one_to_one_and_equal_names_pair(ids, names):
    paired = NameIndex(names).pair(ids)
    assert len(set(paired.values())) == len(paired)
    assert all(paired[name] == name for name in ids & names)


@pytest.mark.parametrize(
    ("name", "other", "cause"),
    [
        ("su\u0308d", "süd", "Unicode form"),
        ("Clip", "clip", "letter case"),
        ("clip002", "clip2", "leading zeros"),
        ("clip 1", "clip1", "spaces"),
        ("7.0", "7", "a decimal point"),
        ("A01", "a1", "letter case and leading zeros"),
        ("videos/a", "poses/a", "its folder or suffix"),
    ],
)
def test_a_near_miss_names_its_cause(name, other, cause):
    assert near_miss(name, ["clip100", other]) == f"{other!r} differs from it only in {cause}"
    assert near_miss("clip10", ["clip100", other]) is None
