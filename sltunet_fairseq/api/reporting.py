"""Decoding a split with one or more runs, for the report."""

from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from ..data.prepared import Corpus, Split
from ..errors import UserError
from ..nn.runtime import choose_device
from ..report.analysis import RunResult, TaskResult
from ..report.page import render
from ..saved.compatibility import protocol_for, require_same_signs
from ..saved.model_files import CARD, RUN_MODEL, SavedModel, load_model
from ..tasks import Task, stages
from ..writing import replacing
from .delivery import model_of_run, training_data
from .model import Model


def _load(path: Path, device: str | None) -> SavedModel:
    has_checkpoints = path.is_dir() and not (path / CARD).exists() and any(path.glob("checkpoint*.pt"))
    return model_of_run(path, tqdm.write, device=device).model if has_checkpoints else load_model(path)


def _evaluate(name: str, model: Model, corpus: Corpus, split: Split) -> RunResult:
    run = RunResult(name, model.card.history)
    for task in tqdm(model.tasks, f"decoding with {name}", unit=" tasks", disable=None, leave=False):
        first, last = stages(task)[0], stages(task)[-1]
        if (lines := split.references(last)) is None or not split.has(first.source):
            continue
        references, protocol = list(lines[:]), protocol_for(corpus, last.target)
        protocol.require_fit(references, split.where)
        # The timelines are those of Sign2Gloss, or else of the first task that has any.
        spans = task == Task.SIGN2GLOSS or not (run.timelines or Task.SIGN2GLOSS in model.tasks)
        nbest = model.candidates_for(task, protocol, references, {})
        found = model.decode_split(split, task, spans, nbest=nbest)
        candidates = [[each.text for each in result.nbest] for result in found] if nbest > 1 else None
        run.tasks[task] = TaskResult(protocol, [each.text for each in found], references, candidates)
        run.timelines = run.timelines or {row: each.glosses for row, each in enumerate(found) if each.glosses}
    if not run.tasks:
        raise UserError(f"{split.where} has no references for {name}'s tasks; choose another --split")
    return run


def write_report(
    paths: Sequence[Path], output: Path, data: Path | None, split: str, title: str | None, device: str | None
) -> None:
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"{output}: the report is a web page; give an --output that ends in .html")
    saved = [_load(path, device) for path in paths]
    corpus = Corpus(data) if data else training_data(saved[0].card)
    if corpus is None:
        raise UserError(
            f"{paths[0]}: the data that it was trained on is gone or has changed; give a prepared folder with --data"
        )
    names = [path.resolve().parent.name if path.name == RUN_MODEL else path.resolve().name for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    runs = []
    for name, model in zip(names, saved, strict=True):
        require_same_signs(model.card, corpus, model.where)
        runs.append(_evaluate(name, Model(model, choose_device(device)), corpus, corpus.split(split)))
    page = render(title or f"{corpus.folder.resolve().name}, {split} split", runs, corpus.split(split).columns)
    with replacing(output) as scratch:
        scratch.write_text(page, encoding="utf-8")
