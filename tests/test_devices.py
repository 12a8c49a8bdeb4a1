"""The GPU's branches of the code give the CPU's results, and keep every tensor on the right device."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import batch_of, random_pairs, small_network
from pretend_gpu import CUDA, PretendGpu
from test_packing import VARIANTS, WITHOUT_DROPOUT
from test_transfer import built
from test_video import extractor, noise, videos

from sltunet_fairseq.api.model import Model
from sltunet_fairseq.batch import Batch
from sltunet_fairseq.data.examples import Examples, SamplingConfig
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.video import Video
from sltunet_fairseq.extractors import streaming
from sltunet_fairseq.extractors.networks import NetworkExtractor
from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig
from sltunet_fairseq.plugin.task_config import spare_workers
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.tasks import Task


@pytest.fixture(params=["pretended", pytest.param("real", marks=pytest.mark.gpu)])
def on_both(request, monkeypatch):
    """Run a function of the device on the CPU, then on a GPU."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if request.param == "pretended":
        monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", lambda self: None)  # cuDNN's alone

    def run(function):
        first = function(torch.device("cpu"))
        with PretendGpu() if request.param == "pretended" else nullcontext():
            return first, function(CUDA)

    return run


def loss_of(network, batch, device, **options):
    loss = Objective(ObjectiveConfig(**options))(network.to(device), batch.to(device)).total
    assert loss.device == device
    return loss.item()


def test_the_pretence_catches_a_stray_tensor():
    with PretendGpu():
        there = torch.ones(2).to(CUDA)
        for mistake in (lambda: there + torch.ones(2), lambda: torch.ones(2)[there > 0], (there * 2).numpy):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()


@pytest.mark.parametrize("options", VARIANTS)
def test_the_objective(on_both, options):
    batch = batch_of(random_pairs(3), 128)
    cpu, gpu = on_both(lambda device: loss_of(small_network(**options, **WITHOUT_DROPOUT).train(), batch, device))
    assert gpu == pytest.approx(cpu, rel=1e-4)
    noisy = on_both(lambda device: loss_of(small_network(**options).train(), batch, device, consistency_weight=0.01))
    assert noisy[1] == pytest.approx(noisy[0], rel=0.2)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("sign2text", {}),
        ("cascade", {"beam": 3}),
        ("sign2gloss", {"ctc_weight": 0.4}),
        ("sign2gloss", {"ctc_weight": 1}),
        ("sign2text", {"sampling": True, "sampling_topk": 1, "beam": 2}),
    ],
)
def test_the_search(on_both, toy, model, task, options):
    cpu, gpu = on_both(lambda device: Model(load_model(model), device).decode(toy / "dev.h5", task, **options))
    assert [(each.text, each.glosses) for each in gpu] == [(each.text, each.glosses) for each in cpu]


@pytest.mark.parametrize("family", ["mbart", "t5"])
@pytest.mark.parametrize("task", [Task.GLOSS2TEXT, Task.SIGN2TEXT])
def test_vl_transfer(on_both, data, translators, family, task):
    saved, dev = built(data, translators / family, task), Corpus(data).split("dev")
    batch = Examples(dev, saved.card.vocabulary, [task], saved.card.ctc_task, SamplingConfig()).batch([0, 1, 2])
    cpu, gpu = on_both(lambda device: loss_of(saved.network(), batch, device))
    assert gpu == pytest.approx(cpu, rel=1e-4)
    cpu, gpu = on_both(lambda device: Model(saved, device).decode_split(dev, task, beam=2, max_len_a=0, max_len_b=6))
    assert [each.score for each in gpu] == pytest.approx([each.score for each in cpu], rel=1e-3)


@pytest.mark.parametrize("arch", ["smkd", "s3d"])
def test_the_extractors(on_both, tmp_path, arch):
    saved, video = extractor(arch), Video(videos.write_video(tmp_path / "clip.mp4", noise(40)))
    batch = Batch.of_task(Task.SIGN2GLOSS, [noise(16), noise(24)], [np.array([3, 2])] * 2)
    batch.ctc_task, batch.ctc_labels = Task.SIGN2GLOSS, [np.array([3])] * 2
    cpu, gpu = on_both(lambda device: loss_of(saved.network(), batch, device))
    assert gpu == pytest.approx(cpu, rel=1e-3)

    def features(device):
        events = streaming.stream_features(NetworkExtractor(saved, device), [streaming.Job(video, [None, [1], [5]])])
        return np.concatenate([event.steps for event in events if isinstance(event, streaming.Features)])

    cpu, gpu = on_both(features)
    np.testing.assert_allclose(gpu, cpu, atol=1e-3 * cpu.max())


@pytest.mark.parametrize(
    ("cores", "shared_mb", "processes", "workers"),
    [(64, 9000, 1, 10), (16, 9000, 4, 3), (64, 64, 1, 0), (64, 1024, 2, 4), (8, 9000, 8, 1)],
)
def test_loader_workers_fit_the_cores_and_the_shared_memory(monkeypatch, cores, shared_mb, processes, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(cores))
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=shared_mb << 20))
    assert spare_workers(processes) == workers
