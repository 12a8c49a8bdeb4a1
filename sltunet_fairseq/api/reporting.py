"""Decoding a split with one or more runs, for the report."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..data.prepared import Corpus, Split
from ..errors import UserError
from ..metrics.protocols import find_protocol
from ..nn.runtime import choose_device
from ..report.analysis import RunResult, TaskResult
from ..report.page import render
from ..saved.model_files import CARD, RUN_MODEL, SavedModel, average_run, load_model
from ..tasks import Task, stages
from ..writing import replacing
from .model import Model


def _load(path: Path) -> SavedModel:
    unfinished = path.is_dir() and not (path / CARD).exists() and not (path / RUN_MODEL).exists()
    return average_run(path)[0] if unfinished else load_model(path)


def _evaluate(name: str, model: Model, corpus: Corpus, split: Split) -> RunResult:
    run = RunResult(name, model.card.history)
    for task in tqdm(model.tasks, f"decoding with {name}", unit=" tasks", disable=None, leave=False):
        first, last = stages(task)[0], stages(task)[-1]
        references = split.references(last)
        if references is None or not split.has(first.source):
            continue
        found = model.decode_split(
            split, task, spans=task == Task.SIGN2GLOSS or not (run.timelines or Task.SIGN2GLOSS in model.tasks)
        )
        protocol = find_protocol(corpus.protocols[last.target])
        run.tasks[task] = TaskResult(protocol, [each.text for each in found], list(references[:]))
        run.timelines = run.timelines or {row: each.glosses for row, each in enumerate(found) if each.glosses}
    if not run.tasks:
        raise UserError(f"{split.where} has no references for {name}'s tasks; choose another --split")
    return run


def write_report(
    paths: Sequence[Path], output: Path, data: Path | None, split: str, title: str | None, device: str | None
) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output}: the report is a web page; give an --output that ends in .html")
    saved = [_load(path) for path in paths]
    if data is None and not (saved[0].card.data and Path(saved[0].card.data).is_dir()):
        raise UserError(
            f"{paths[0]}: the data that it was trained on is not at hand; give a prepared folder with --data"
        )
    corpus = Corpus(data or Path(saved[0].card.data))
    names = [path.resolve().parent.name if path.name == RUN_MODEL else path.resolve().name for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    runs = []
    for name, model in zip(names, saved, strict=True):
        model.card.open(corpus, model.where, same_vocabulary=False)
        runs.append(_evaluate(name, Model(model, choose_device(device)), corpus, corpus.split(split)))
    page = render(title or f"{corpus.folder.resolve().name}, {split} split", runs, corpus.split(split).columns)
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8")
