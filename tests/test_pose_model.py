"""The pose front end, its augmentation and its loss, and a model that learns from .pose files."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import ROOT, generate, printed, run, sltunet
from pose_corpus import FRAMES_A_SIGN, RATE, save, signed, write_pose_corpus
from pretend_gpu import CUDA, PretendGpu

import sltunet_fairseq
from sltunet_fairseq.data.augment import AugmentConfig, Augmenter
from sltunet_fairseq.data.pose_layouts import LAYOUTS
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.errors import UserError
from sltunet_fairseq.nn.config import PoseConfig
from sltunet_fairseq.nn.network import Emissions
from sltunet_fairseq.nn.pose_front_end import pose_front_end
from sltunet_fairseq.nn.segment_loss import FIRST_GLOSS, segment_losses
from sltunet_fairseq.saved.builtin.sltunet import SltunetArchitecture
from sltunet_fairseq.skeleton import Skeleton
from sltunet_fairseq.text.vocabulary import EOS


def skeleton_of(layout):
    points = tuple(filter(None, LAYOUTS[layout].orders[0]))
    return Skeleton(points, 3 if "xyz" in LAYOUTS[layout].channels else 2, layout)


def random_clip(skeleton, frames, seed=0):
    rng = np.random.default_rng(seed)
    pose = rng.uniform(0.5, 1, (frames, *skeleton.shape)).astype(np.float32)
    pose[rng.random(pose.shape[:2]) < 0.1] = 0
    return pose.reshape(frames, -1)


def front_end(skeleton, step=4):
    torch.manual_seed(1)
    return pose_front_end(PoseConfig(pose_dim=10, pose_step=step, pose_dropout=0), skeleton, 6)


def outputs(module, clips, device="cpu"):
    return module.to(device)(torch.from_numpy(np.concatenate(clips)).to(device), np.array([len(c) for c in clips]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("step", [1, 4])
def test_a_clips_output_does_not_depend_on_its_batch(layout, step):
    skeleton = skeleton_of(layout)
    clips = [random_clip(skeleton, frames, frames) for frames in (9, 1, 16, 6)]
    clips.append(np.zeros_like(clips[0]))  # nobody is seen
    module = front_end(skeleton, step)
    assert outputs(module.train(), clips).isfinite().all() and outputs(module, clips[1:2]).isfinite().all()
    alone = [outputs(module.eval(), [clip]) for clip in clips]
    assert list(map(len, alone)) == module.output_lengths(np.array([9, 1, 16, 6, 9])).tolist()
    torch.testing.assert_close(outputs(module, clips), torch.cat(alone), atol=1e-4, rtol=1e-4)


def test_where_an_unseen_point_lies_does_not_matter():
    skeleton = skeleton_of("mediapipe-holistic")
    clip, module = random_clip(skeleton, 8), front_end(skeleton).eval()
    moved = clip.reshape(8, *skeleton.shape).copy()
    moved[moved[..., -1] == 0, :-1] = 50
    torch.testing.assert_close(outputs(module, [moved.reshape(8, -1)]), outputs(module, [clip]))


def test_the_front_end_and_the_segment_loss_keep_to_a_gpus_rules():
    skeleton = skeleton_of("openpose")
    clips, labels = [random_clip(skeleton, 20), random_clip(skeleton, 7)], [np.array([3, 4, EOS]), np.array([4, EOS])]

    def losses(device):
        logits = outputs(front_end(skeleton).train(), clips, device)
        return segment_losses(Emissions(logits, np.array([5, 2])), labels, 0.1).tolist()

    expected = losses("cpu")
    with PretendGpu():
        assert losses(CUDA) == pytest.approx(expected, rel=1e-4)


def test_the_segment_loss_averages_each_signs_steps():
    torch.manual_seed(1)
    truth = torch.tensor([0, 0, 0, 0, 0, 2, 1, 1, 3, 3, 3])  # three signs of unequal length, then a clip of one
    scores = 6 * F.one_hot(truth, 4) + torch.randn(11, 4) / 2
    logits = F.pad(torch.cat([scores, torch.zeros(3, 4)]), (FIRST_GLOSS, 1), value=9)
    labels = [np.array(clip) + FIRST_GLOSS for clip in ([0, 2, 1], [3], [0, 1, 2])] + [np.zeros(0, np.int64)]
    means = torch.stack([part.mean(0) for part in scores.split([5, 1, 2, 3])])
    each = F.cross_entropy(means, torch.tensor([0, 2, 1, 3]), reduction="none")
    losses = segment_losses(Emissions(logits, np.array([8, 3, 2, 1])), labels, 0)
    assert losses.tolist() == pytest.approx([each[:3].mean().item(), each[3].item(), 0, 0], abs=1e-6)


def augmented(skeleton, clip, **options):
    width, rng = clip.shape[1], np.random.default_rng(0)
    augmenter = Augmenter(AugmentConfig(**options), np.zeros(width, np.float32), np.ones(width), skeleton)
    return [augmenter(clip, 1, rng).reshape(-1, *skeleton.shape) for _ in range(40)]


def test_augmentation_acts_on_whole_points():
    skeleton = skeleton_of("coco-wholebody")
    clip = random_clip(skeleton, 20)
    pose = clip.reshape(20, *skeleton.shape)
    assert all(np.array_equal(each, pose) for each in augmented(skeleton, clip))

    left, right = (
        skeleton.find([f"{side}_hand/4", f"body/{side}_elbow", corner])
        for side, corner in (("left", "face/54"), ("right", "face/48"))
    )
    mirrored = next(each for each in augmented(skeleton, clip, pose_mirror=0.5) if not np.array_equal(each, pose))
    np.testing.assert_array_equal(mirrored[:, left], pose[:, right] * [-1, 1, 1])

    distorted, seen = augmented(skeleton, clip, pose_distortion=0.2)[0], pose[..., 2] > 0
    np.testing.assert_array_equal(distorted[..., 2], pose[..., 2])
    affine = np.column_stack([pose[seen][:, :2], np.ones(seen.sum())])
    matrix, residuals, _, _ = np.linalg.lstsq(affine, distorted[seen][:, :2])
    assert residuals.max() < 1e-6 < np.abs(matrix - np.eye(3, 2)).min()

    hands = np.array(augmented(skeleton, clip, part_dropout=0.3))[:, :, skeleton.hands["left_hand"], 2]
    assert (~hands.any(axis=2)).mean() == pytest.approx(0.3, abs=0.05)
    lengths = [len(each) for each in augmented(skeleton, clip, edge_cut=50)]
    assert 10 <= min(lengths) < 15 < max(lengths) <= 20


def test_flags_for_another_kind_of_data_are_refused():
    skeleton, zeros = skeleton_of("kinect"), np.zeros(80)
    with pytest.raises(UserError, match="--pose-distortion"):
        Augmenter(AugmentConfig(feature_shift=0.5), zeros, zeros, skeleton)
    with pytest.raises(UserError, match="--pose-mirror needs poses"):
        Augmenter(AugmentConfig(pose_mirror=0.5), zeros, zeros)
    with pytest.raises(UserError, match="--pose-layout"):
        front_end(None)
    with pytest.raises(UserError, match="--pose-step"):
        front_end(skeleton, step=3)


@pytest.fixture(scope="session")
def pose_run(once):
    def make(folder):
        write_pose_corpus(folder, {"train": 80, "dev": 10})
        splits = [
            [f"--{name}", folder / f"{name}.tsv", f"--{name}-features", folder / "poses"] for name in ("train", "dev")
        ]
        sltunet("prepare", folder / "data", splits)
        flags = """--preset cpu --no-tune --embed-dim 32 --pose-dim 32 --ffn-dim 32 --shared-layers 1 --decoder-layers 1
            --tasks sign2text,sign2gloss --max-tokens 400 --max-update 250 --warmup-updates 20 --lr 1e-2
            --pose-mirror 0"""
        run("sltunet train", folder / "data", flags, "--save-dir", folder / "run")

    return once("pose_run", make)


def test_the_small_presets_choose_the_pose_front_end(pose_run):
    corpus, flags = Corpus(pose_run / "data"), SltunetArchitecture().preset_flags
    assert flags("paper", corpus) == {}
    assert [flags(preset, corpus)["pose_step"] for preset in ("quick", "cpu")] == [4, 4]


def test_one_model_reads_files_objects_points_and_spans_alike(pose_run, tmp_path):
    model, glosses = sltunet_fairseq.load(pose_run / "run/model"), ["UP", "OUT", "DOWN"]
    pose = signed(glosses, np.random.default_rng(1))
    (of_file,) = model.decode(save(pose, tmp_path / "clip.pose"))
    assert of_file.text == "go up out down"
    assert [span.gloss for span in of_file.glosses] == glosses
    for number, span in enumerate(of_file.glosses):
        assert span.start <= (number + 0.5) * FRAMES_A_SIGN <= span.end
        assert span.end_seconds == span.end / RATE

    points = np.ma.getdata(pose.body.data)
    for held in (pose, pose.body.data, points[:, 0], torch.from_numpy(points.reshape(36, -1)), {"keypoints": points}):
        (result,) = model.decode(held)
        assert (result.text, result.score) == (of_file.text, pytest.approx(of_file.score))
    faster = save(signed(["IN", *glosses], np.random.default_rng(2), rate=50), tmp_path / "faster.pose")
    (of_span,) = model.decode([sltunet_fairseq.Segment(faster, start=FRAMES_A_SIGN / RATE)])
    assert (of_span.text, of_span.glosses[0].start_seconds) == (of_file.text, FRAMES_A_SIGN / RATE)
    with pytest.raises(UserError, match="has the shape"):
        model.decode(np.ones((9, 21, 2)))


def test_the_commands_agree_on_poses(pose_run):
    files = [pose_run / f"poses/dev{number}.pose" for number in range(10)]
    translated = [sltunet("translate", pose_run / "run/model", file).strip() for file in files[:3]]
    generated = printed(generate(pose_run / "data", pose_run / "run/model"))
    assert generated[:3] == translated
    references = (pose_run / "data/dev.text").read_text().splitlines()
    assert np.mean(np.array(generated) == references) >= 0.8
    message = sltunet("translate", pose_run / "run/model", ROOT / "tests/cases/keypoint-pickles/keypoints", fails=True)
    assert "openpose poses are" in message


def test_other_pose_settings_are_told_apart(pose_run):
    signs = SignFormat.of(Corpus(pose_run / "data"))
    changes = {"--frame-rate": {"rate": 50}, "--pose-layout": {"layout": "kinect"}, "the point": {"points": ["face/1"]}}
    for name, change in changes.items():
        assert [each[0] for each in signs.differences(replace(signs, pose=signs.pose | change))] == [name]


def test_a_version_1_model_reads_a_pose_as_it_did(tmp_path):
    """It takes the first person's filled-in points at any rate, and takes an array for finished features."""
    folder = shutil.copytree(ROOT / "tests/stored/v1/model", tmp_path / "model")
    assert json.loads((folder / "model.json").read_text())["feature_width"] == 24
    pose = signed(["UP", "IN"], np.random.default_rng(0), rate=50)
    points = np.dstack([np.ma.getdata(pose.body.data)[:, 0], np.zeros((48, 8), np.float32)])
    pose.header.components[0].format = "XYZC"
    pose.body = type(pose.body)(50, points[:, None], pose.body.confidence)
    shoulders = points[:, [5, 2]]
    features = (points - shoulders.mean(axis=(0, 1))) / np.linalg.norm(np.diff(shoulders, axis=1), axis=2).mean()
    model = sltunet_fairseq.load(folder)
    scores = [model.decode(each)[0].score for each in (features, pose, save(pose, tmp_path / "clip.pose"))]
    assert scores == pytest.approx([scores[0]] * 3, rel=1e-4)
