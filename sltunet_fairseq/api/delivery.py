"""The model that a run delivers: its best checkpoint or an average, whichever is better on dev."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..data.prepared import Corpus
from ..errors import UserError
from ..metrics.collapse import describe_collapse
from ..nn.runtime import choose_device
from ..saved.card import Card
from ..saved.compatibility import choose_task, protocol_for
from ..saved.model_files import CARD, RUN_MODEL, SavedModel, load_model, read_checkpoint
from ..saved.runs import LAST_CHECKPOINT, average_of_run, ranked_checkpoints
from ..tasks import stages
from .dev_score import Yardstick
from .model import Model

AVERAGED = (5, 3, 2, 1)  # how many of the best are tried, besides all of them
Say = Callable[[str], object]


@dataclass
class Delivery:
    model: SavedModel
    paths: list[Path]
    warning: str | None = None

    def describe(self, target: Path) -> str:
        names = ", ".join(path.name for path in self.paths)
        return f"averaged {names} into {target}" if len(self.paths) > 1 else f"wrote {names} as {target}"


def choose_on_dev(run: Path, corpus: Corpus, device: str | None, say: Say, tolerance: float = 0.0) -> Delivery:
    """Scored as validation scored them. The widest average stays unless another is over `tolerance` better."""
    paths = ranked_checkpoints(run)
    state, card = read_checkpoint(paths[0])
    if state["cfg"]["dataset"]["disable_validation"] and len(paths) == 1:
        return Delivery(average_of_run(run, paths), paths)
    yardstick, search = _as_validated(state["cfg"], card, corpus)
    counts = [len(paths), *(count for count in AVERAGED if count < len(paths))]
    outputs = {
        count: yardstick.outputs(Model(average_of_run(run, paths[:count]), choose_device(device)), search)
        for count in counts
    }
    scores = {count: yardstick.score(lines) for count, lines in outputs.items()}
    chosen = yardstick.choose(scores, tolerance)
    if len(counts) > 1:
        tried = ", ".join(f"{count}: {score:.2f}" for count, score in sorted(scores.items()))
        say(f"taking the best {chosen} of {len(paths)} checkpoints (dev {yardstick.key} of the best {tried})")
    collapse = describe_collapse(outputs[chosen], yardstick.references)
    return Delivery(average_of_run(run, paths[:chosen]), paths[:chosen], collapse)


def model_of_run(run: Path, say: Say, best: int | None = None, device: str | None = None) -> Delivery:
    """For `export` and `report`. `best` asks for the average of so many, whatever it scores."""
    paths, delivered = ranked_checkpoints(run), _delivered(run)
    if best:
        found = Delivery(average_of_run(run, paths[:best]), paths[:best])
        if delivered:
            found.model.card.search, found.model.card.bounds = delivered.card.search, delivered.card.bounds
        return found
    if delivered:
        return Delivery(delivered, [run / RUN_MODEL])
    if len(paths) > 1:
        if corpus := training_data(read_checkpoint(paths[0])[1]):
            return choose_on_dev(run, corpus, device, say)
        say(f"the data of {run} is not at hand to score averages on, so the best checkpoint is taken; see --best")
    return Delivery(average_of_run(run, paths[:1]), paths[:1])


def training_data(card: Card) -> Corpus | None:
    """If it is still there, and still the same."""
    try:
        corpus = Corpus(Path(card.data))
        return corpus if card.data and card.data_fingerprint in ("", corpus.fingerprint) else None
    except UserError:
        return None


def _delivered(run: Path) -> SavedModel | None:
    """What `sltunet train` left, unless training has gone on since."""
    if not (run / RUN_MODEL / CARD).is_file():
        return None
    model, last = load_model(run / RUN_MODEL), run / LAST_CHECKPOINT
    return model if not last.is_file() or read_checkpoint(last)[1].updates == model.card.updates else None


def _as_validated(cfg: dict[str, Any], card: Card, corpus: Corpus) -> tuple[Yardstick, dict[str, Any]]:
    flags = cfg["task"]
    task = choose_task(flags["eval_task"], [card], "the checkpoint")
    protocol = protocol_for(corpus, stages(task)[-1].target, flags["protocol"])
    metric = cfg["checkpoint"]["best_checkpoint_metric"]
    split = corpus.split(cfg["dataset"]["valid_subset"].split(",")[0])
    yardstick = Yardstick(split, task, protocol, metric if metric in protocol.keys else protocol.main_key)
    return yardstick, {"beam": flags["valid_beam"], "lenpen": flags["valid_lenpen"]}
