"""One self-contained HTML page."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..tasks import EVAL_TASKS
from .analysis import RunResult, signer_groups
from .charts import colour, training_charts

NAMES = {
    **{f"bleu{order}": f"B@{order}" for order in range(1, 5)},
    **{"rouge": "ROUGE", "sacrebleu": "sBLEU", "chrf": "chrF", "wer": "WER", "top1": "top-1", "top5": "top-5"},
}


def render(title: str, runs: Sequence[RunResult], columns: dict[str, list[str]]) -> str:
    """`columns` are the split's ids, signers, glosses and texts."""
    tasks = {task: [(index, run) for index, run in enumerate(runs) if task in run.tasks] for task in EVAL_TASKS}
    environment = Environment(
        loader=PackageLoader(__package__ or ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title,
        runs=runs,
        tasks={task: members for task, members in tasks.items() if members},
        columns=columns,
        signers=signer_groups(columns.get("signer", [])),
        charts=training_charts(runs),
        colour=colour,
        names=NAMES,
        score_keys=_score_keys,
    )


def _score_keys(task: str, members: list[tuple[int, RunResult]]) -> list[str]:
    """Every score that any of the runs has: one without n-best lists lacks top5."""
    return list(dict.fromkeys(key for _, run in members for key in run.tasks[task].scored.values()))
