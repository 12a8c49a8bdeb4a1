"""Poses as people hold them, through `sltunet prepare`."""

import json
import pickle

import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, RunsCode, sltunet
from hypothesis import given
from hypothesis import strategies as st

from sltunet_fairseq.data.keypoints import Keypoints
from sltunet_fairseq.data.pose_layouts import KINECT, KINECT_HEAD_FIRST, LAYOUTS, OPENPOSE_BODIES
from sltunet_fairseq.data.poses import PoseFormat
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.signer import follow_signer
from sltunet_fairseq.skeleton import Skeleton

CASES = ROOT / "tests/cases"
WRIST_PATH = np.array([0, 9, 30, 14, 52, 41, 77, 60])


def prepare(tmp_path, features, *flags, table=None, fails=False):
    if table is None:
        table = tmp_path / "rows.tsv"
        table.write_text("id\tgloss\nclip\tRAIN SOON\n")
    splits = [[f"--{split}", table, f"--{split}-features", features] for split in ("train", "dev")]
    return sltunet("prepare", tmp_path / "data", splits, "--overwrite", *flags, fails=fails)


def clips(tmp_path):
    split = Corpus(tmp_path / "data").split("train")
    return [split.clip(row) for row in range(len(split))]


def track(tmp_path, name, row=0):
    """[frames, coordinates and confidence] of one point."""
    skeleton = Skeleton.of(Corpus(tmp_path / "data").manifest["pose"])
    return clips(tmp_path)[row].reshape(-1, *skeleton.shape)[:, skeleton.points.index(name)]


def saved(tmp_path, array):
    np.save(tmp_path / "clip.npy", array)
    return tmp_path / "clip.npy"


def random_points(*shape):
    return np.random.default_rng(0).uniform(0.1, 1, shape).astype(np.float32)


@pytest.mark.parametrize(("flags", "steps"), [("", 40), ("--frame-rate 12.5", 20), ("--pose-missing zero", 40)])
def test_mixed_rates_are_resampled(tmp_path, flags, steps):
    case = CASES / "pose-mixed-rates"
    assert "frames a second" in prepare(tmp_path, case / "poses", flags, table=case / "rows.tsv")
    assert [len(clip) for clip in clips(tmp_path)] == [steps] * 3


@pytest.mark.parametrize(("table", "spans"), [("one-row", [(50, 75)]), ("two-rows", [(10, 30), (50, 75)])])
def test_spans_are_cut_out_of_a_recording(tmp_path, table, spans):
    case = CASES / "pose-whole-recording"
    prepare(tmp_path, case / "poses", "--pose-scale none", table=case / f"{table}.tsv")
    for row, span in enumerate(spans):
        assert track(tmp_path, "body/right_wrist", row)[:, 1].tolist() == [100 + frame for frame in range(*span)]


def test_spans_of_arrays_need_a_rate_and_must_fit(tmp_path):
    points, table = random_points(50, 21, 2), tmp_path / "spans.tsv"
    table.write_text("id\tvideo\tstart\tend\tgloss\nrow\tclip\t1\t3\tRAIN\n")
    features, flags = saved(tmp_path, points), "--pose-layout mediapipe-hands"
    assert "--frame-rate" in prepare(tmp_path, features, flags, table=table, fails=True)
    assert "lasts 2 s" in prepare(tmp_path, features, flags, "--frame-rate 25", table=table, fails=True)
    prepare(tmp_path, features, flags, "--frame-rate 10", table=table)
    np.testing.assert_array_equal(track(tmp_path, "right_hand/0")[:, :2], points[10:30, 0])


def test_a_clip_that_bears_its_rows_id_is_cut_already(tmp_path):
    table = tmp_path / "spans.tsv"
    table.write_text("id\tvideo\tstart\tend\tgloss\ntalk\tlong-recording\t1\t2\tRAIN\n")
    prepare(tmp_path, CASES / "pose-whole-recording/poses", table=table)
    assert len(clips(tmp_path)[0]) == 100


@pytest.mark.parametrize(
    ("case", "shapes"), [("keypoint-pickles", [(5, 399), (7, 399)]), ("openpose-json", [(4, 411), (6, 411)])]
)
def test_keypoint_folders(tmp_path, case, shapes):
    prepare(tmp_path, CASES / case / "keypoints", table=CASES / case / "rows.tsv")
    assert [clip.shape for clip in clips(tmp_path)] == shapes
    heights = track(tmp_path, "body/right_wrist", 1)[:, 1]
    assert np.corrcoef(heights, WRIST_PATH[: len(heights)])[0, 1] == pytest.approx(1)


def test_groups_of_unnamed_keypoints_are_filled_in(tmp_path):
    case = CASES / "hdf5-groups-with-nan"
    assert "--pose-layout" in prepare(tmp_path, case / "keypoints.h5", table=case / "rows.tsv")
    first, second = clips(tmp_path)
    assert (first.shape, second.shape) == ((6, 16), (8, 16))
    assert first[2, 14:].tolist() == [340, 270]
    assert (first[:, 9] - 200).tolist() == WRIST_PATH[:6].tolist()


def test_nan_in_a_bare_array_names_the_flags_that_accept_it(tmp_path):
    features = saved(tmp_path, np.array([[1, 5], [np.nan, 6], [3, 7]]))
    assert "--pose-layout or --pose-missing interpolate" in prepare(tmp_path, features, fails=True)
    prepare(tmp_path, features, "--pose-missing interpolate")
    assert clips(tmp_path)[0].tolist() == [[1, 5], [2, 6], [3, 7]]


def test_the_same_points_give_the_same_clip_however_they_are_stored(tmp_path):
    points, scores = random_points(6, 133, 2), random_points(6, 133)
    together = np.dstack([points, scores])
    padded = np.pad(points, ((1, 2), (0, 0), (0, 0))), np.pad(scores, ((1, 2), (0, 0)))
    pickles = {
        "uni-sign": {"keypoints": list(padded[0][:, None]), "scores": list(padded[1][:, None]), "start": 1, "end": 7},
        "mska": {"clip": {"name": "clip", "gloss": "RAIN", "keypoint": torch.from_numpy(together)}},
        "by-id": {"clip": {"keypoints": together}},
    }
    prepare(tmp_path, saved(tmp_path, together.reshape(6, -1)), "--pose-layout coco-wholebody")
    expected = clips(tmp_path)
    for name, content in pickles.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "clip.pkl").write_bytes(pickle.dumps(content))
    np.savez(tmp_path / "clip.npz", keypoints=points, scores=scores)
    with h5py.File(tmp_path / "groups.h5", "w") as file:
        file["clip/keypoints"], file["clip/scores"] = points, scores
    for path in ("uni-sign", "uni-sign/clip.pkl", "mska/clip.pkl", "by-id/clip.pkl", "clip.npz", "groups.h5"):
        prepare(tmp_path, tmp_path / path)
        np.testing.assert_array_equal(clips(tmp_path), expected, err_msg=path)
    labels = tmp_path / "mska/clip.pkl"
    sltunet("prepare", tmp_path / "data", "--overwrite --train", labels, "--dev", labels)
    np.testing.assert_array_equal(clips(tmp_path), expected)


def test_a_keypoint_pickle_runs_no_code(tmp_path):
    (tmp_path / "poses").mkdir()
    (tmp_path / "poses/clip.pkl").write_bytes(pickle.dumps({"keypoints": RunsCode(tmp_path / "witness")}))
    assert "would run code" in prepare(tmp_path, tmp_path / "poses", fails=True)
    assert not (tmp_path / "witness").exists()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_keeps_unseen_points_and_refuses_other_shapes(tmp_path, layout):
    names = LAYOUTS[layout].orders[0]
    points = random_points(5, len(names), len(LAYOUTS[layout].channels[0]))
    points[1], points[2] = np.nan, 0
    prepare(tmp_path, saved(tmp_path, points), "--pose-layout", layout)
    assert clips(tmp_path)[0].any(axis=1).tolist() == [True, False, False, True, True]
    message = prepare(tmp_path, saved(tmp_path, points.transpose(0, 2, 1)), "--pose-layout", layout, fails=True)
    assert "another --pose-layout" in message


def test_holistic_arrays_in_each_usual_order(tmp_path):
    body, face, left, right = np.split(random_points(4, 543, 3), [33, 501, 522], axis=1)
    face = 0.5 + face / 10
    uneven = [np.dstack([body, np.ones((4, 33))]), face, left, right]
    arrays = [np.hstack(parts) for parts in ([body, face, left, right], [face, left, body, right])]
    found = []
    for array in (*arrays, np.hstack([part.reshape(4, -1) for part in uneven])):
        prepare(tmp_path, saved(tmp_path, array), "--pose-layout mediapipe-holistic")
        found.append([track(tmp_path, name) for name in ("body/nose", "face/48", "left_hand/8", "right_hand/4")])
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-5)


def test_kinect_joints_in_either_order(shared, tmp_path):
    with h5py.File(shared / "data/kinect-isl/clips.h5") as file:
        head_first = file["signer01/AFTERNOON/1"][()].reshape(-1, 20, 3)
    for points in (head_first, head_first[:, [KINECT_HEAD_FIRST.index(name) for name in KINECT]]):
        prepare(tmp_path, saved(tmp_path, points), "--pose-layout kinect --pose-scale none")
        np.testing.assert_array_equal(track(tmp_path, "body/head")[:, :3], head_first[:, 0])


def test_a_hand_that_changes_its_slot_is_followed(tmp_path):
    hand = random_points(1, 21, 2) / 10 + np.linspace(0.3, 0.4, 8)[:, None, None]
    slots = np.full((8, 2, 21, 2), np.nan)
    slots[np.arange(8), [1, 1, 0, 1, 0, 0, 1, 1]] = hand
    prepare(tmp_path, saved(tmp_path, slots), "--pose-layout mediapipe-hands")
    assert sorted(track(tmp_path, f"{side}_hand/0")[:, 2].sum() for side in ("left", "right")) == [0, 8]


def people(frames, rng):
    """A large bystander who stands still, then a signer, then someone far behind who waves."""
    figures = rng.uniform(-40, 40, (1, 3, 25, 2)) * [[[1.5]], [[1]], [[0.2]]] + [[[100]], [[400]], [[700]]]
    figures = figures.repeat(frames, axis=0)
    figures[1::2, 1:, [4, 7]] += [[[30]], [[6]]]
    return figures


@given(st.integers(4, 12), st.integers(0, 1000))
def test_the_signer_is_followed_in_whatever_order_people_are_listed(frames, seed):
    rng = np.random.default_rng(seed)
    figures, confidence = people(frames, rng), np.ones((frames, 3, 25))
    confidence[0, 1] = 0  # the signer comes late
    order = np.arange(frames)[:, None], rng.random((frames, 3)).argsort()
    points, seen = follow_signer(Keypoints(figures[order], confidence[order], OPENPOSE_BODIES[0]))
    np.testing.assert_allclose(points[1:], figures[1:, 1], rtol=1e-6)
    assert not seen[0].any()


def test_openpose_files_with_several_people_gaps_and_no_hands(tmp_path):
    figures = people(6, np.random.default_rng(0))
    (tmp_path / "json").mkdir()
    for clip in ("clip", "other"):
        for frame in (0, 1, 2, 3, 5):
            listed = np.dstack([figures[frame], np.ones((3, 25))])[:: (-1) ** frame][: 3 * (frame != 3)]
            content = {"people": [{"pose_keypoints_2d": person.ravel().tolist()} for person in listed]}
            (tmp_path / f"json/{clip}_{frame:012}_keypoints.json").write_text(json.dumps(content))
    prepare(tmp_path, tmp_path / "json", "--pose-scale none")
    wrist = track(tmp_path, "body/right_wrist")
    assert wrist[:, 2].tolist() == [1, 1, 1, 0, 0, 1]
    np.testing.assert_allclose(wrist[[0, 1, 2, 5], :2], figures[[0, 1, 2, 5], 1, 4], rtol=1e-6)
    (tmp_path / "json/clip_000000000001_keypoints.json").write_text("{")
    assert "clip_000000000001_keypoints.json" in prepare(tmp_path, tmp_path / "json", fails=True)


REAL = [
    ("mediapipe", "RIGHT_HAND_LANDMARKS", [0, 1], (170, 178, 3)),
    ("openpose", "hand_right_keypoints_2d", [2, 5], (93, 137, 2)),
]


@pytest.mark.parametrize(("name", "hand", "shoulders", "shape"), REAL)
def test_real_pose_files(shared, tmp_path, name, hand, shoulders, shape):
    path, table = shared / f"data/formats/{name}.pose", tmp_path / "table.tsv"
    table.write_text(f"id\tgloss\n{name}\tRAIN\n")
    assert "left_hand 21, right_hand 21" in prepare(tmp_path, path, table=table)
    pose = pytest.importorskip("pose_format").Pose.read(path.read_bytes())
    settings = PoseFormat(**Corpus(tmp_path / "data").manifest["pose"])
    np.testing.assert_array_equal(settings.clip(pose, "object"), clips(tmp_path)[0])
    coordinates = settings.clip(pose.body.data, "points").reshape(shape[0], -1, shape[2] + 1)[..., :-1]
    np.testing.assert_array_equal(coordinates, clips(tmp_path)[0].reshape(shape[0], -1, shape[2] + 1)[..., :-1])
    assert "choose from" in prepare(tmp_path, path, "--pose-components hand", table=table, fails=True)
    assert "points right_hand 21\n" in prepare(tmp_path, path, "--pose-components", hand, table=table)

    prepare(tmp_path, path, "--pose-missing interpolate", table=table)
    points = clips(tmp_path)[0].reshape(shape)
    np.testing.assert_allclose(points[:, shoulders].mean((0, 1)), 0, atol=0.02)
    assert np.linalg.norm(np.diff(points[:, shoulders, :2], axis=1), axis=2).mean() == pytest.approx(1, abs=0.02)
    np.testing.assert_array_equal(PoseFormat().clip(pose, "version 1"), clips(tmp_path)[0])
    prepare(tmp_path, path, "--pose-missing zero", table=table)
    assert (clips(tmp_path)[0] == 0).sum() > (points == 0).sum()


def test_a_gloss_of_poses_is_one_unit(tmp_path):
    rng, table = np.random.default_rng(0), tmp_path / "table.tsv"
    glosses = ["".join(rng.choice(list("ABCDEFGHIJKLMNOP"), 9)) for _ in range(390)]
    table.write_text(f"id\tgloss\nclip\t{' '.join(glosses)}\n")
    prepare(tmp_path, saved(tmp_path, random_points(5, 21, 2)), "--pose-layout mediapipe-hands", table=table)
    vocabulary = Corpus(tmp_path / "data").vocabulary
    (ids,) = vocabulary.encode([" ".join(glosses)], "gloss")
    assert [vocabulary.decode([unit], "gloss") for unit in ids[:-1]] == glosses
