"""Running fairseq-train with a preset, then delivering the run's model."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from ..data.prepared import Corpus
from ..files import read_lines, write_lines
from ..writing import replacing, require_vacant
from .presets import AVERAGE_TOLERANCE, COMMON, TUNED, preset_settings, value_of, with_overrides

FINISHED_FILE = "finished-command.txt"
PACKAGE = Path(__file__).resolve().parent.parent
Say = Callable[[str], object]


def train(data: Path, preset: str, run: Path, flags: Sequence[str], say: Say, tuning: bool = True) -> None:
    corpus = Corpus(data)  # fails before the slow imports
    from ..plugin.commands import run_training

    command = train_command(corpus, preset, run, flags)
    # Other models' weights are not in this record, so a run that starts from some is checked by resuming it.
    record = [shlex.join(command), f"# on data {corpus.fingerprint}" + ("" if tuning else ", not tuned")]
    if not value_of("--init-from", flags) and _is_finished(run, record):
        say(f"{run} is finished; its model is {run / 'model'}")
        return
    say(record[0])
    if run_training(command[1:]):
        _deliver(run, corpus, preset, "cpu" if "--cpu" in flags else None, tuning and preset in TUNED, say)
        with replacing(run / FINISHED_FILE, through_link=False) as scratch:
            write_lines(scratch, record)


def train_command(corpus: Corpus, preset: str, run: Path, flags: Sequence[str]) -> list[str]:
    from ..plugin.models import architecture_flags

    arch = value_of("--arch", flags) or value_of("-a", flags) or COMMON["arch"]
    own = architecture_flags(arch, value_of("--user-dir", flags), preset, corpus)
    settings = {"user_dir": PACKAGE, **preset_settings(preset, own)}
    return ["fairseq-train", str(corpus.folder), *with_overrides(settings, flags), "--save-dir", str(run)]


def _is_finished(run: Path, record: list[str]) -> bool:
    """By this very command on this very data. That also holds for a run that --patience has stopped early."""
    from ..saved.model_files import RUN_MODEL, load_model
    from ..saved.runs import LAST_CHECKPOINT

    if not (
        (run / FINISHED_FILE).is_file() and (run / RUN_MODEL).is_dir() and read_lines(run / FINISHED_FILE) == record
    ):
        return False
    last = run / LAST_CHECKPOINT
    return not last.is_file() or load_model(last).card.updates == load_model(run / RUN_MODEL).card.updates


def _deliver(run: Path, corpus: Corpus, preset: str, device: str | None, tuning: bool, say: Say) -> None:
    from ..saved.model_files import RUN_MODEL, load_model, rewrite_card
    from ..saved.runs import average_of_run, ranked_checkpoints
    from .delivery import choose_on_dev
    from .tuning import tune

    target = run / RUN_MODEL
    earlier = load_model(target) if target.is_dir() and any(target.iterdir()) else None
    if earlier and earlier.card.updates == average_of_run(run, ranked_checkpoints(run)[:1]).card.updates:
        if tuning and not earlier.card.search:
            tune(earlier, corpus, say, device)
            rewrite_card(target, earlier.card)
        say(f"{run} is finished; its model is {target}")
        return
    delivery = choose_on_dev(run, corpus, device, say, AVERAGE_TOLERANCE.get(preset, 0.0))
    if tuning:
        tune(delivery.model, corpus, say, device)
    if earlier:
        require_vacant(kept := run / f"{RUN_MODEL}-{earlier.card.updates}")
        say(f"the earlier model is now {target.replace(kept)}")
    delivery.model.write(target)
    say(delivery.describe(target))
    if delivery.warning:
        say(f"warning: {delivery.warning}")
