"""Extraction with any extractor: resuming, shards, and pretrained image encoders."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, run, sltunet

from sltunet_fairseq.data.video import Video
from sltunet_fairseq.errors import UserError
from sltunet_fairseq.extractors.writing import Shard, write_features
from sltunet_fairseq.saved.image_encoders import load_extractor

av, videos = pytest.importorskip("av"), pytest.importorskip("videos")


def stored(path):
    with h5py.File(path) as file:
        return {name: clip[()] for name, clip in file.items()}


def noise(count, seed=0):
    return np.random.default_rng([count, seed]).integers(0, 256, (count, 4, 6, 3), np.uint8).repeat(8, 1).repeat(8, 2)


def frames_of(path):
    with av.open(str(path)) as container:
        return [frame.to_image() for frame in container.decode(video=0)]


@pytest.fixture
def clips(tmp_path):
    lengths = {"a": 9, "b": 300, "c": 12, "d": 5}
    return {name: Video(videos.write_video(tmp_path / f"videos/{name}.mp4", noise(n))) for name, n in lengths.items()}


@pytest.fixture
def motion(tmp_path, clips, monkeypatch):
    """The extractor without weights that docs/video.md shows, after running that example."""
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/video.md").read_text(), re.S)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(example, names)
    return names["Motion"]


def interrupted(kind, after):
    class Interrupted(kind):
        begun = 0

        def begin(self):
            self.begun += 1
            if self.begun > after:
                raise KeyboardInterrupt
            return super().begin()

    return Interrupted()


def stop_after(count, kind, *arguments, **options):
    with pytest.raises(KeyboardInterrupt):
        write_features(interrupted(kind, count), *arguments, **options)


def test_an_extractor_without_weights_streams_and_resumes(motion, clips, tmp_path):
    grey = np.stack(list(clips["b"].frames(np.arange(300), 8))).mean(3).reshape(300, 64)
    expected = np.abs(np.diff(grey, axis=0, prepend=grey[:1])) / 255
    np.testing.assert_allclose(stored("motion.h5")["b"], expected, atol=1e-6)

    stop_after(3, motion, clips, "again.h5")
    videos.write_video(clips["a"].path, noise(9, seed=1))
    clips["b"] = Video(clips["b"].path.rename(tmp_path / "moved.mp4"))
    assert write_features(motion(), clips, "again.h5").new == 2  # the replaced one, and the one that was left
    write_features(motion(), clips, "fresh.h5")
    assert (tmp_path / "again.h5").read_bytes() == (tmp_path / "fresh.h5").read_bytes()
    assert not np.array_equal(stored("again.h5")["a"], stored("motion.h5")["a"])
    assert not (tmp_path / "again.h5.parts").exists()


@pytest.mark.parametrize("setting", ["digest", "frame_rate", "view", "copies", "seed", "precision"])
def test_every_setting_is_in_the_resume_key(motion, clips, setting):
    stop_after(1, motion, clips, "out.h5")
    other, options = motion(), {"copies": 1, "seed": 2, "precision": "bf16"}
    changes = {"digest": "other", "frame_rate": 30, "view": type(other.view)(16)}
    if setting in changes:
        setattr(other, setting, changes[setting])
    with pytest.raises(UserError, match="another model or other options"):
        write_features(other, clips, "out.h5", **({setting: options[setting]} if setting in options else {}))


def test_only_our_files_are_removed_and_links_are_followed(motion, clips, tmp_path):
    for folder in ("disk", "theirs.h5.parts"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out.h5").symlink_to(tmp_path / "disk/features.h5")
    stop_after(1, motion, clips, "out.h5")
    (tmp_path / "out.h5.parts/settings.json").write_text("mine")
    for name in ("out.h5", "theirs.h5"):
        write_features(motion(), clips, name)
    assert (tmp_path / "out.h5").is_symlink()
    assert [path.name for path in (tmp_path / "disk").iterdir()] == ["features.h5"]
    assert [path.name for path in (tmp_path / "out.h5.parts").iterdir()] == ["settings.json"]
    assert list((tmp_path / "theirs.h5.parts").iterdir()) == []
    with pytest.raises(UserError, match="already exists"):
        write_features(motion(), clips, "out.h5")


def test_shards_give_the_same_file_in_any_order(motion, clips, tmp_path):
    write_features(motion(), clips, "whole.h5", copies=2)

    def shard(number, output, count):
        return write_features(motion(), clips, output, copies=2, shard=Shard(number, count))

    assert [shard(number, "turns.h5", 3).missing for number in (2, 0, 0, 1, 2)] == [2, 1, 1, 0, 0]
    assert (tmp_path / "turns.h5").read_bytes() == (tmp_path / "whole.h5").read_bytes()
    for output in [f"together{attempt}.h5" for attempt in range(4)]:
        with ThreadPoolExecutor(6) as pool:  # more shards than clips
            list(pool.map(shard, range(6), [output] * 6, [6] * 6))
        assert (tmp_path / output).read_bytes() == (tmp_path / "whole.h5").read_bytes()
    assert [path.name for path in tmp_path.iterdir() if "parts" in path.name or "sltunet" in path.name] == []

    shard(0, "stale.h5", 2)
    videos.write_video(clips["a"].path, noise(9, seed=1))
    assert [shard(number, "stale.h5", 2).missing for number in (1, 0)] == [1, 0]
    with pytest.raises(UserError, match="from other videos or options"):
        shard(0, "turns.h5", 3)


def tiny_encoder(family, folder):
    """Writes a random one, and returns what transformers itself makes of some images."""
    hub = pytest.importorskip("transformers")
    pytest.importorskip("torchvision")
    torch.manual_seed(1)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision = small | {"image_size": 16, "patch_size": 8}
    cropping = {"size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16}}
    square = {"size": {"height": 16, "width": 16}}
    match family:
        case "dinov2":
            model, processor = hub.Dinov2Model(hub.Dinov2Config(**vision)), hub.BitImageProcessor(**cropping)
            tower = model
        case "vit":  # a classifier's checkpoint has no pooler
            model, processor = hub.ViTForImageClassification(hub.ViTConfig(**vision)), hub.ViTImageProcessor(**square)
            tower = model.vit
        case "resnet":
            model = hub.ResNetForImageClassification(hub.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1]))
            tower, processor = model.resnet, hub.ConvNextImageProcessor(size={"shortest_edge": 24})
        case "clip":
            model = hub.CLIPModel(hub.CLIPConfig(text_config=small, vision_config=vision, projection_dim=8))
            tower, processor = model.vision_model, hub.CLIPImageProcessor(**cropping)
        case "siglip":
            model = hub.SiglipModel(hub.SiglipConfig(text_config=small, vision_config=vision))
            tower, processor = model.vision_model, hub.SiglipImageProcessor(**square)
    model.eval().save_pretrained(folder)
    processor.save_pretrained(folder)

    @torch.no_grad()
    def features(images):
        output = tower(**processor(images=images, return_tensors="pt"))
        return (output.last_hidden_state[:, 0] if family == "vit" else output.pooler_output.flatten(1)).numpy()

    return features


@pytest.mark.parametrize("family", ["dinov2", "vit", "resnet", "clip", "siglip"])
def test_an_image_encoder_gives_what_transformers_gives(family, clips, tmp_path):
    expected = tiny_encoder(family, tmp_path / "encoder")(frames_of(clips["b"].path))
    sltunet("extract", tmp_path / "encoder", clips["b"].path, tmp_path / "out.h5")
    np.testing.assert_allclose(stored(tmp_path / "out.h5")["b"], expected, atol=1e-4)

    sltunet("import-extractor image_encoder", tmp_path / "ours", "--weights", tmp_path / "encoder")
    moved = (tmp_path / "encoder").rename(tmp_path / "moved")
    with h5py.File(tmp_path / "out.h5") as file:
        assert file.attrs["extractor"] == load_extractor(moved).digest == load_extractor(tmp_path / "ours").digest


def test_an_encoders_own_code_is_never_run(clips, tmp_path):
    folder, witness = tmp_path / "encoder", tmp_path / "ran"
    tiny_encoder("dinov2", folder)
    (folder / "own.py").write_text(f"open({str(witness)!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    own_code = {"auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own_code))
    sltunet("extract", folder, clips["a"].path, tmp_path / "known.h5")
    (folder / "config.json").write_text(json.dumps(config | own_code | {"model_type": "own"}))
    assert "never run" in sltunet("extract", folder, clips["a"].path, tmp_path / "unknown.h5", fails=True)
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    assert "has no weights for" in sltunet("extract", folder, clips["a"].path, tmp_path / "random.h5", fails=True)
    assert not witness.exists()


def test_a_split_column_and_shards_on_the_command_line(clips, tmp_path):
    tiny_encoder("dinov2", tmp_path / "encoder")
    (tmp_path / "all.tsv").write_text("id\tsplit\na\ttrain\nc\tval\nd\ttrain\n")
    command = ["extract", tmp_path / "encoder", tmp_path / "videos", "--table", tmp_path / "all.tsv"]
    sltunet(command, tmp_path / "dev.h5", "--split dev")
    sltunet(command, tmp_path / "all.h5")
    assert [list(stored(tmp_path / name)) for name in ("dev.h5", "all.h5")] == [["c"], ["a", "c", "d"]]
    assert "--shard-id from 0 to 1" in sltunet(command, tmp_path / "shards.h5", "--num-shards 2", fails=True)
    assert "others add 1 clips" in sltunet(command, tmp_path / "shards.h5", "--num-shards 2 --shard-id 1")
    assert "wrote 3 clips" in sltunet(command, tmp_path / "shards.h5", "--num-shards 2 --shard-id 0")
    assert (tmp_path / "shards.h5").read_bytes() == (tmp_path / "all.h5").read_bytes()


def test_dinov2_from_the_hub_on_a_real_clip(shared, tmp_path):
    hub, name = pytest.importorskip("transformers"), "facebook/dinov2-small"
    clip = shutil.copy(shared / "data/videos/_5keJZsmTh0_0-5-rgb_front.mp4", tmp_path / "clip.mp4")
    (tmp_path / "rows.tsv").write_text("id\tvideo\tstart\tend\nfirst\tclip\t0\t0.16\n")
    sltunet("extract", name, clip, tmp_path / "out.h5", "--table", tmp_path / "rows.tsv")
    images = frames_of(clip)
    shown = [images[number] for number in Video(clip, 0, 0.16).frame_numbers(25)]
    with torch.no_grad():
        inputs = hub.AutoImageProcessor.from_pretrained(name)(images=shown, return_tensors="pt")
        expected = hub.AutoModel.from_pretrained(name)(**inputs).pooler_output
    np.testing.assert_allclose(stored(tmp_path / "out.h5")["first"], expected.numpy(), atol=1e-3)


def test_the_custom_recipe_from_videos_and_sentences_alone(clips, tmp_path):
    tiny_encoder("dinov2", tmp_path / "encoder")
    for split in ("train", "dev"):
        (tmp_path / f"{split}.tsv").write_text("id\ttext\na\train is coming\nc\tthe bus is late\nd\tyes\n")
    work, tiny = tmp_path / "my work", "--max-update 2 --valid-beam 1 --embed-dim 16 --ffn-dim 16 --shared-layers 1"
    variables = {"CORPUS": ".", "VIDEOS": "videos", "ENCODER": "encoder", "SPLITS": "train dev", "TRAIN_FLAGS": tiny}
    table = run(ROOT / "examples/custom/run.sh", env=variables | {"WORK": str(work)}, cwd=tmp_path)
    assert re.match(r"dev +sign2text .* = ", table.splitlines()[-1])

    tiny_encoder("vit", tmp_path / "other")
    refusal = sltunet("export", work / "run/model", tmp_path / "wrong", "--extractor", tmp_path / "other", fails=True)
    assert "did not make the model's features" in refusal
    shutil.rmtree(tmp_path / "encoder")
    from_video, from_features = (
        json.loads(sltunet("translate", work / "model", source, "--json").splitlines()[0])
        for source in (clips["a"].path, work / "dev.h5")
    )
    assert (from_video["text"], from_video["score"]) == (from_features["text"], pytest.approx(from_features["score"]))
