import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from helpers import PLUGIN, RunsCode, logged, run, sltunet
from PIL import Image

import sltunet_fairseq
from sltunet_fairseq.batch import Batch
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.data.video import Video
from sltunet_fairseq.errors import UserError
from sltunet_fairseq.extractors import networks, streaming, writing
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.nn.s3d import S3dConfig
from sltunet_fairseq.nn.smkd import SmkdConfig
from sltunet_fairseq.saved.card import Card
from sltunet_fairseq.saved.model_files import SavedModel, load_model
from sltunet_fairseq.saved.pretrained import load_backbone
from sltunet_fairseq.tasks import Task
from sltunet_fairseq.text.words import WordVocabulary

videos = pytest.importorskip("videos")
CONFIGS = {"smkd": SmkdConfig("resnet18", 1, 32, 28), "s3d": S3dConfig(16, 16, image_size=32)}


def counting(count):
    """Frame n is grey n."""
    return np.broadcast_to(np.arange(count, dtype=np.uint8)[:, None, None, None], (count, 32, 32, 3))


def noise(count):
    return np.random.default_rng(count).integers(0, 256, (count, 4, 4, 3), np.uint8).repeat(8, 1).repeat(8, 2)


def greys(video, rate=25):
    numbers = video.frame_numbers(rate)
    distinct, order = np.unique(numbers, return_inverse=True)
    return np.array([frame.mean() for frame in video.frames(distinct, 16)])[order]


def extractor(arch):
    pytest.importorskip("torchvision")
    torch.manual_seed(1)
    card = Card(
        arch, vars(CONFIGS[arch]), WordVocabulary(["A"]), [Task.SIGN2GLOSS], Task.SIGN2GLOSS, SignFormat(frame_rate=25)
    )
    network = card.build()
    for module in network.modules():
        if isinstance(module, torch.nn.Conv3d):  # torchvision's own start would fade to nothing
            torch.nn.init.kaiming_normal_(module.weight)
    return SavedModel(card, network.state_dict(), arch)


def stored(path):
    with h5py.File(path) as file:
        return {name: clip[()] for name, clip in file.items()}


def test_rates_spans_and_folders(tmp_path):
    fast = videos.write_video(tmp_path / "fast.mp4", counting(120) * 2, rate=50)
    np.testing.assert_allclose(greys(Video(fast)), np.arange(0, 240, 4), atol=2.5)
    assert Video(fast, 1.0, 1.5).frame_numbers(50).tolist() == list(range(50, 75))
    np.testing.assert_array_equal(greys(Video(fast, 1.0, 1.5), 50), greys(Video(fast), 50)[50:75])
    assert (
        np.bincount(Video(videos.write_video(tmp_path / "slow.mkv", counting(10), rate=5)).frame_numbers(25))[
            1:-1
        ].tolist()
        == [5] * 8
    )
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(counting(12)):
        Image.fromarray(frame).save(tmp_path / f"frames/{number}.png")
    assert greys(Video(tmp_path / "frames")).tolist() == list(range(12))
    Image.fromarray(frame).save(tmp_path / "frames/11.jpg")
    with pytest.raises(UserError, match="frame 11 in several formats"):
        greys(Video(tmp_path / "frames"))
    with pytest.raises(UserError, match="give times in seconds"):
        Video(fast, 1000, 1500).frame_numbers(25)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotated_phone_video_comes_out_upright(tmp_path, turns):
    upright = np.zeros((2, 64, 32, 3), np.uint8)
    upright[:, :16, :8] = 255
    path = videos.write_video(tmp_path / "phone.mp4", np.rot90(upright, -turns, (1, 2)), rotation=90 * turns)
    frame = next(Video(path).frames(np.array([0]), 16))
    assert frame[:3, :3].mean() > 230
    assert frame[6:].mean() < 10


@pytest.mark.parametrize(("arch", "steps"), [("smkd", [1, 1, 4, 5, 25]), ("s3d", [1, 1, 4, 4, 25])])
def test_lengths_and_independence_of_the_batch(arch, steps):
    network, clips = extractor(arch).network(), [noise(count) for count in (1 if arch == "smkd" else 7, 4, 16, 17, 100)]
    with torch.no_grad():
        together, lengths = network.features(Batch.of_task(Task.SIGN2GLOSS, clips))
        alone = [network.features(Batch.of_task(Task.SIGN2GLOSS, [clip]))[0][0] for clip in clips]
    assert (lengths.tolist(), together[0].size(1)) == (steps, 832 if arch == "s3d" else 32)
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("arch", CONFIGS)
def test_streaming_equals_the_whole_clip_in_bounded_memory(tmp_path, arch, monkeypatch):
    monkeypatch.setattr(networks, "STRETCH", 40)
    monkeypatch.setattr(streaming, "MOST_FRAMES_AT_ONCE", 20)
    saved, video = extractor(arch), Video(videos.write_video(tmp_path / "long.mp4", noise(203)))
    ours, held, seeds = networks.NetworkExtractor(saved), [], [None, [1], [5]]
    network = ours.network
    over_time = network.over_time
    monkeypatch.setattr(network, "over_time", lambda clips: held.append(len(clips[0])) or over_time(clips))
    pieces = list(streaming.stream_features(ours, [streaming.Job(video, seeds)]))
    assert max(held) < 40 + 2 * network.context + 40
    for copy, seed in enumerate(seeds):
        frames = saved.card.view().read(video, 25, seed and np.random.default_rng(seed))
        with torch.no_grad():
            whole = network.features(Batch.of_task(Task.SIGN2GLOSS, [frames]))[0][0].numpy()
        streamed = np.concatenate([piece.steps for piece in pieces[:-1] if piece.copy == copy])
        np.testing.assert_allclose(streamed, whole, atol=1e-4 * whole.max())


def test_extraction_names_broken_videos_and_resumes(tmp_path, monkeypatch):
    extractor("smkd").write(tmp_path / "model")
    for name in "abc":
        videos.write_video(tmp_path / f"videos/{name}.mp4", noise(40 + ord(name)), movflags="faststart")
    command = ["extract", tmp_path / "model", tmp_path / "videos"]
    sltunet(command, tmp_path / "whole.h5", "--copies 2")
    whole, good = stored(tmp_path / "whole.h5"), (tmp_path / "videos/b.mp4").read_bytes()
    assert list(whole) == [f"{name}_{copy}" for name in "abc" for copy in range(3)]
    assert len({len(whole[f"a_{copy}"]) for copy in range(3)}) > 1

    middle = len(good) // 2
    for damaged in (b"not a video", good[:middle], good[:middle] + b"\xff" * 4000 + good[middle + 4000 :]):
        (tmp_path / "videos/b.mp4").write_bytes(damaged)
        assert "b.mp4" in sltunet(command, tmp_path / "again.h5", "--copies 2", fails=True)
        assert not (tmp_path / "again.h5").exists()
    (tmp_path / "videos/b.mp4").write_bytes(good)
    assert "other options" in sltunet(command, tmp_path / "again.h5", "--copies 1", fails=True)
    with monkeypatch.context() as interrupted:
        interrupted.setattr(writing, "_store", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        sltunet(command, tmp_path / "again.h5", "--copies 2", fails=True)
    assert "3 from an earlier run" in sltunet(command, tmp_path / "again.h5", "--copies 2")
    np.testing.assert_equal(stored(tmp_path / "again.h5"), whole)
    assert not (tmp_path / "again.h5.parts").exists()


def test_spans_named_in_a_table(tmp_path):
    extractor("smkd").write(tmp_path / "model")
    videos.write_video(tmp_path / "videos/talk.mp4", noise(100))
    (tmp_path / "table").write_text("id;video;start;end\nfirst;talk.mp4;0;0,8\nsecond;talk;0:01;3.0\n")
    sltunet("extract", tmp_path / "model", tmp_path / "videos", tmp_path / "out.h5", "--table", tmp_path / "table")
    assert {name: len(clip) for name, clip in stored(tmp_path / "out.h5").items()} == {"first": 5, "second": 13}


def test_the_authors_smkd_checkpoint(tmp_path):
    """Against their layout, rebuilt from its description: blank first, classes as columns, one Sequential over time."""
    nn, resnet = torch.nn, pytest.importorskip("torchvision").models.resnet18().eval()
    resnet.fc = nn.Identity()
    blocks = [
        layer
        for size in (512, 16)
        for layer in (nn.Conv1d(size, 16, 5), nn.BatchNorm1d(16), nn.ReLU(), nn.MaxPool1d(2))
    ]
    parts = {
        "conv2d.module": resnet,
        "conv1d.temporal_conv": nn.Sequential(*blocks).eval(),
        "temporal_model.rnn": nn.LSTM(16, 8, 2, bidirectional=True),
    }
    classes = torch.randn(16, 3)
    state = {f"{prefix}.{name}": weight for prefix, part in parts.items() for name, weight in part.state_dict().items()}
    state |= {"classifier.weight": classes, "conv1d.fc.weight": classes}
    torch.save({"model_state_dict": state, "rng_state": {"numpy": np.random.get_state()}}, tmp_path / "smkd.pt")
    np.save(tmp_path / "gloss_dict.npy", {"REGEN": [2, 9], "NORD": [1, 4]})
    sltunet(
        "import-extractor smkd",
        tmp_path / "model",
        "--weights",
        tmp_path / "smkd.pt",
        "--glosses",
        tmp_path / "gloss_dict.npy",
    )

    ours, frames = sltunet_fairseq.load(tmp_path / "model", "cpu"), noise(10)
    with torch.no_grad():
        padded = torch.tensor(frames)[[0] * 6 + list(range(10)) + [9] * 8].permute(0, 3, 1, 2) / 127.5 - 1
        states = parts["temporal_model.rnn"](parts["conv1d.temporal_conv"](resnet(padded).T[None])[0].T)[0]
    ((_, log_probs, _),) = ours.translator.emissions([frames])
    assert ours.card.vocabulary.glosses == ["NORD", "REGEN"]
    theirs = (states @ nn.functional.normalize(classes, dim=0)).log_softmax(1)
    torch.testing.assert_close(torch.tensor(log_probs)[:, [5, 3, 4]].log_softmax(1), theirs, atol=1e-4, rtol=0)

    torch.save({"model_state_dict": RunsCode(tmp_path / "ran")}, tmp_path / "evil.pt")
    assert "would run code" in sltunet(
        "import-extractor smkd", tmp_path / "other", "--weights", tmp_path / "evil.pt", fails=True
    )
    assert not (tmp_path / "ran").exists()


def test_a_backbone_is_known_by_its_weights_and_not_by_its_name(tmp_path):
    models = pytest.importorskip("torchvision").models
    torch.save(models.resnet18().state_dict(), tmp_path / "first.pt")
    command = ["import-extractor smkd", tmp_path / "model", "--weights", tmp_path / "first.pt"]
    assert "only an SMKD checkpoint" in sltunet(command, "--glosses", tmp_path / "glosses.txt", fails=True)
    sltunet(command)
    ours = load_model(tmp_path / "model")
    assert ours.card.config["resnet"] == "resnet18"
    with pytest.raises(UserError, match="deeper network"):
        load_backbone(ours.network().backbone, models.resnet34().state_dict(), "resnet34.pt")


def test_s3d_loads_torchvisions_weights_and_freezes_blocks(toy_videos, tmp_path):
    first = pytest.importorskip("torchvision").models.video.s3d().state_dict()
    torch.save(first, tmp_path / "s3d.pt")
    splits = ["--train", toy_videos / "dev.tsv", "--dev", toy_videos / "dev.tsv"]
    sltunet("prepare", tmp_path / "data", splits, "--videos", toy_videos)
    flags = (
        "--arch s3d --image-size 32 --head-dim 16 --head-ffn-dim 16 "
        "--frozen-blocks 3 --criterion sltunet_ctc --optimizer adam"
    )
    run(
        "fairseq-train",
        tmp_path / "data",
        PLUGIN,
        flags,
        "--lr 1e-3 --batch-size 2 --max-update 1 --weights",
        tmp_path / "s3d.pt",
        "--save-dir",
        tmp_path,
    )
    trained = torch.load(tmp_path / "checkpoint_last.pt", weights_only=True)["model"]
    changed = {
        int(name.split(".")[2])
        for name, weight in trained.items()
        if "backbone" in name and not torch.equal(weight, first[name.replace("network.backbone", "features")])
    }
    assert changed == {8, 9, 10, 11, 12}


def test_real_clips_with_imagenet_weights(shared, tmp_path):
    pytest.importorskip("torchvision")
    for clip in sorted((shared / "data/videos").glob("*.mp4"))[:2]:
        shutil.copy(clip, tmp_path)
    assert "convolutions are random" in sltunet("import-extractor smkd", tmp_path / "model")
    sltunet("extract", tmp_path / "model", tmp_path, tmp_path / "out.h5", "--precision bf16")
    for name, clip in stored(tmp_path / "out.h5").items():
        assert clip.shape == (-(-len(Video(tmp_path / f"{name}.mp4").frame_numbers(25)) // 4), 1024)
        assert clip.std(0).max() > 0


def test_from_video_to_sentence(toy_videos, tmp_path):
    pytest.importorskip("torchvision")
    tables = {name: toy_videos / f"{name}.tsv" for name in ("train", "dev")}
    splits = [[f"--{name}", table] for name, table in tables.items()]
    sltunet("prepare", tmp_path / "videos", splits, "--videos", toy_videos)
    flags = """--arch smkd --weights none --resnet resnet18 --resnet-stages 1 --hidden-dim 96 --image-size 14
        --criterion sltunet_ctc
        --sum-tokens --ctc-weight 1 --distillation-weight 1 --optimizer adam --lr 1e-2 --batch-size 8 --max-update 160
        --validate-interval 99 --save-interval 99 --log-format json --save-dir"""
    log = run("fairseq-train", tmp_path / "videos", PLUGIN, flags, tmp_path / "smkd")
    assert float(logged(log, "valid")[-1]["valid_wer"]) < 25
    assert {"ctc_loss", "conv_ctc_loss", "distillation_loss"} < set(logged(log, "train_inner")[0])
    sltunet("export", tmp_path / "smkd", tmp_path / "extractor")
    for name, table in tables.items():
        sltunet(
            "extract",
            tmp_path / "extractor",
            toy_videos,
            tmp_path / f"{name}.h5",
            "--table",
            table,
            "--copies",
            int(name == "train"),
        )
    sltunet("prepare", tmp_path / "data", splits, [[f"--{name}-features", tmp_path / f"{name}.h5"] for name in tables])
    flags = (
        "--preset cpu --no-tune --embed-dim 48 --ffn-dim 96 --batch-size 24 --max-update "
        "250 --warmup-updates 30 --bpe-dropout 0 --lr 6e-3"
    )
    run("sltunet train", tmp_path / "data", flags, "--save-dir", tmp_path / "run")
    sltunet("export", tmp_path / "run", tmp_path / "model", "--extractor", tmp_path / "extractor")
    shutil.rmtree(tmp_path / "extractor")

    unseen = [toy_videos / f"dev-{row}.mp4" for row in range(10)]
    sentences = sltunet("translate", tmp_path / "model", unseen).splitlines()
    assert sltunet_fairseq.score(sentences, read_lines(tmp_path / "data/dev.text"), "sacrebleu")["bleu4"] > 60
    assert sentences == sltunet("translate", tmp_path / "model", tmp_path / "dev.h5").splitlines()
    assert json.loads(sltunet("translate", tmp_path / "model", unseen[0], "--json"))["id"] == "dev-0"
