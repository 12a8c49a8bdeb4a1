import gzip
import io
import pickle
import shutil

import h5py
import numpy as np
import pytest
import torch
from helpers import RunsCode, sltunet

from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.errors import UserError

IDS = ["007", "dev/a-1", "c"]
CLIPS = [np.arange(steps * 6, dtype=np.float32).reshape(steps, 6) + steps for steps in (4, 9, 5)]


def write_table(path, ids=IDS):
    path.write_text("id\tgloss\ttext\n" + "".join(f"{name}\tA B\tone two\n" for name in ids))
    return path


def write_h5(path, clips, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, clip in clips.items():
            file.create_dataset(key, data=clip, **options)
    return path


def write_folder(path, suffix, save):
    for name, clip in zip(IDS, CLIPS, strict=True):
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        save(path / f"{name}{suffix}", clip)
    return path


def write_pickle(path, signs):
    records = [
        {"name": name, "gloss": "A B", "text": "one two", "sign": sign} for name, sign in zip(IDS, signs, strict=True)
    ]
    path.write_bytes(gzip.compress(pickle.dumps(records[::-1])))
    return path


def save_legacy(file, clip):
    """As a view into a larger storage, which that format keeps whole."""
    view = torch.tensor(np.vstack([clip, clip]).T.copy()).half().T[len(clip) :]
    torch.save({"features": view, "none": torch.empty(0)}, file, _use_new_zipfile_serialization=False)


def prepare(tmp_path, features, *flags, table=None, fails=False):
    table = table or write_table(tmp_path / "table.tsv")
    splits = [
        [f"--{name}", table, *([f"--{name}-features", features] if features else [])] for name in ("train", "dev")
    ]
    output = sltunet("prepare", tmp_path / "data", splits, *flags, fails=fails)
    assert not fails or not [path for path in tmp_path.iterdir() if "data" in path.name]
    return output


BY_ID = dict(zip(IDS, CLIPS, strict=True))
WRITERS = {
    "by id": lambda path: write_h5(path, BY_ID),
    "by row": lambda path: write_h5(path, {str(row): clip for row, clip in enumerate(CLIPS)}),
    "compressed": lambda path: write_h5(path, BY_ID, compression="gzip"),
    "big-endian integers": lambda path: write_h5(path, BY_ID, dtype=">i2"),
    "half": lambda path: write_h5(path, BY_ID, dtype="f2", chunks=True),
    "points": lambda path: write_h5(path, {name: clip.reshape(-1, 2, 3) for name, clip in BY_ID.items()}, dtype="f8"),
    "npy": lambda path: write_folder(path, ".npy", lambda file, clip: np.save(file, np.asfortranarray(clip))),
    "npz": lambda path: write_folder(path, ".npz", lambda file, clip: np.savez(file, features=clip, fps=25)),
    "pt": lambda path: write_folder(
        path, ".pt", lambda file, clip: torch.save(torch.tensor(clip).bfloat16()[None], file)
    ),
    "pt from before torch 1.6": lambda path: write_folder(path, ".pt", save_legacy),
    "pickle": lambda path: write_pickle(path, map(torch.tensor, CLIPS)),
    "numpy pickle": lambda path: write_pickle(path, CLIPS),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_every_feature_format_gives_the_same_clips(tmp_path, kind):
    prepare(tmp_path, WRITERS[kind](tmp_path / "features"))
    corpus = Corpus(tmp_path / "data")
    for row, clip in enumerate(CLIPS):
        np.testing.assert_array_equal(corpus.split("train").clip(row), clip, strict=True)
    np.testing.assert_allclose(corpus.statistics(), [np.vstack(CLIPS).mean(0), np.vstack(CLIPS).std(0)], rtol=1e-5)


@pytest.mark.parametrize("names", [["0", "1", "2"], ["a", "a_1", "b"]])
def test_copies_are_drawn_in_training_only(tmp_path, names):
    clips = {
        f"{name}_{copy}": clip[copy:] + 100 * copy for name, clip in zip(names, CLIPS, strict=True) for copy in range(3)
    }
    prepare(
        tmp_path,
        write_h5(tmp_path / "f.h5", clips),
        "--stride 2",
        table=write_table(tmp_path / "t", IDS if "0" in names else names),
    )
    corpus, rng = Corpus(tmp_path / "data"), np.random.default_rng(0)
    assert {corpus.split("train").clip(1, rng)[0, 0] for _ in range(40)} == {9, 115, 221}
    np.testing.assert_array_equal(corpus.split("dev").clip(1, rng), CLIPS[1][::2])


def test_features_are_read_in_place_and_guarded(tmp_path):
    (tmp_path / "here").mkdir()
    prepare(tmp_path / "here", write_h5(tmp_path / "here/f.h5", BY_ID))
    assert not list(tmp_path.rglob("*.features"))
    moved = (tmp_path / "here").rename(tmp_path / "there")
    assert Corpus(moved / "data").split("dev").clip(0).shape == (4, 6)
    prepare(tmp_path, moved / "f.h5", "--copy-features")
    write_h5(moved / "f.h5", {name: clip + 1 for name, clip in BY_ID.items()})
    with pytest.raises(UserError, match="has changed"):
        Corpus(moved / "data").split("dev")
    shutil.rmtree(moved)
    np.testing.assert_array_equal(Corpus(tmp_path / "data").split("dev").clip(0), CLIPS[0])


def test_all_faults_are_reported_together(tmp_path):
    good = CLIPS[1]
    clips = {
        "a": good,
        "b": good,
        "wide": np.ones((3, 7)),
        "turned": good.T,
        "empty": good[:0],
        "long": np.ones((5000, 6)),
    }
    clips |= {"nan": np.where(good == 21, np.nan, good), "huge": good.astype("f8") * 1e300}
    table = write_table(tmp_path / "t.tsv", [*clips, "lost", "a"])
    (tmp_path / "en").write_text("a\nb\n")
    (tmp_path / "de").write_text("a\n")
    message = prepare(
        tmp_path, write_h5(tmp_path / "f.h5", clips), "--mt", tmp_path / "en", tmp_path / "de", table=table, fails=True
    )
    for expected in (
        "t.tsv, line 4): is 7 wide",
        "t.tsv, line 5): is transposed",
        "t.tsv, line 6): the clip is empty",
        "has 5,000 steps; the limit is 4,096",
        "t.tsv, line 8): has NaN or infinity at step 2",
        "t.tsv, line 9): has NaN or infinity",
        "t.tsv, line 10: the id lost has no features",
        "t.tsv, line 11: the id a is also at",
        "de has 1 lines",
    ):
        assert expected in message


@pytest.mark.parametrize(
    ("clips", "ids", "message"),
    [
        ({"0": CLIPS[0], "1": CLIPS[1]}, IDS, "has 2 row-numbered clips, but"),
        ({"0": CLIPS[0], "1": CLIPS[1]}, ["1", "2"], "--features-by row or"),
        ({name: clip.T for name, clip in BY_ID.items()}, IDS, "is transposed"),
        ({name: clip * 0 for name, clip in BY_ID.items()}, IDS, "a placeholder"),
    ],
)
def test_features_that_do_not_fit_the_table(tmp_path, clips, ids, message):
    assert message in prepare(
        tmp_path, write_h5(tmp_path / "f.h5", clips), table=write_table(tmp_path / "t", ids), fails=True
    )


def test_real_pickles(shared, tmp_path):
    placeholders = shared / "data/formats/slrt-csl-daily.dev"
    assert "1 x 1 placeholder" in prepare(tmp_path, None, table=placeholders, fails=True)
    assert "scored by csl-daily" in prepare(tmp_path, "none", table=placeholders)
    prepare(tmp_path, None, "--overwrite", table=shared / "data/formats/signjoey.dev")
    assert Corpus(tmp_path / "data").split("dev").clip(1).shape == (111, 150)


def test_the_summary_and_the_vocabulary(tmp_path):
    (tmp_path / "train").write_text("id,gloss,text\na,A B C D E F,abc\nb,,abc abc\n")
    (tmp_path / "dev").write_text("id,gloss,text\nc,A,abc\nd,B,ŋ\n")
    (tmp_path / "en").write_text("with\ta\rtab\n\nlast\n")
    (tmp_path / "de").write_text("mit\nleer\nAbc.\n")
    features = write_h5(tmp_path / "f.h5", {"a": CLIPS[0][:2], "b": CLIPS[1], "c": CLIPS[1], "d": CLIPS[2]})
    splits = [[f"--{name}", tmp_path / name, f"--{name}-features", features] for name in ("train", "dev")]
    summary = sltunet("prepare", tmp_path / "data", splits, "--mt", tmp_path / "en", tmp_path / "de")
    for expected in (
        "train: 2 rows, 2 MT pairs",
        "too short for CTC: 1 (a)",
        "serve the other tasks only: 1 (b)",
        "1 MT pairs with an empty side are left out",
        "unknown 33.33%",
        "text also occurs in train: 1 (c)",
        "features also occur in train: 1 (c)",
        "text is also an MT target: 1 (c)",
    ):
        assert expected in summary
    corpus = Corpus(tmp_path / "data")
    assert "ŋ" not in corpus.vocabulary.pieces
    assert corpus.split("train").mt["foreign"][:] == ["with a tab", "last"]
    assert "already exists" in sltunet("prepare", tmp_path / "data", splits, fails=True)


@pytest.mark.parametrize(
    ("row", "message"),
    [(f"b,B,{'x' * 4001}", "line 3: 4,001 characters"), ("Total,,", "line 3: has neither")],
    ids=["long", "bare"],
)
def test_rows_that_cannot_be_used_are_refused(tmp_path, row, message):
    (tmp_path / "t").write_text(f"id,gloss,text\na,A,a\n{row}\n")
    assert message in prepare(tmp_path, None, table=tmp_path / "t", fails=True)


class NestedPickle:
    """Hides its payload where torch keeps a tensor's bytes."""

    def __init__(self, payload):
        self.payload = payload

    def __reduce__(self):
        content = io.BytesIO()
        torch.save(self.payload, content, _use_new_zipfile_serialization=False)
        return torch.storage._load_from_bytes, (content.getvalue(),)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, evil: write_pickle(path, [evil] * 3),
        lambda path, evil: write_pickle(path, [NestedPickle(evil)] * 3),
        lambda path, evil: write_folder(path, ".pt", lambda file, _: torch.save(evil, file)),
        lambda path, evil: write_folder(path, ".npy", lambda file, _: np.save(file, np.array([evil]))),
    ],
)
def test_feature_files_that_run_code_are_refused(tmp_path, write):
    assert "features" in prepare(tmp_path, write(tmp_path / "features", RunsCode(tmp_path / "ran")), fails=True)
    assert not (tmp_path / "ran").exists()


def test_decomposed_accents_are_composed_in_sentences_but_not_in_names(tmp_path):
    (tmp_path / "table").write_text("id,gloss,text\nsu\u0308d,SU\u0308D,su\u0308den\n")
    features = write_h5(tmp_path / "f.h5", {"su\u0308d": CLIPS[0]})
    splits = [[f"--{name}", tmp_path / "table", f"--{name}-features", features] for name in ("train", "dev")]
    sltunet("prepare", tmp_path / "data", splits)
    assert Corpus(tmp_path / "data").split("dev").columns == {"id": ["su\u0308d"], "gloss": ["SÜD"], "text": ["süden"]}
