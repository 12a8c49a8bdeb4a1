"""All that a command settles once its models are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from ..data.prepared import Corpus
from ..errors import UserError
from ..metrics.protocols import ScoringProtocol
from ..saved.card import Card
from ..saved.compatibility import choose_task, protocol_for, require_same_signs, require_same_vocabulary
from ..tasks import Task, stages
from .models import FairseqNetwork


@dataclass(frozen=True)
class Setup:
    card: Card  # of the model that writes the output
    eval_task: str
    protocol: ScoringProtocol
    trained_tasks: Sequence[Task]  # whose losses are computed

    @classmethod
    def of(
        cls, models: Sequence[FairseqNetwork], corpus: Corpus, root: Any, trained_tasks: Sequence[Task] = ()
    ) -> Self:
        for model in models:
            require_same_vocabulary(model.card, corpus, model.where)
            require_same_signs(model.card, corpus, model.where)
        cards, where = [model.card for model in models], ":".join(model.where for model in models)
        eval_task = choose_task(root.task.eval_task, cards, where)
        if reads_typed_lines(root) and stages(eval_task)[0].signed:
            if root.task.eval_task:
                raise UserError(
                    f"fairseq-interactive reads text, not features; use `sltunet translate` for {eval_task}"
                )
            eval_task = choose_task(Task.GLOSS2TEXT, cards, where)
        last = stages(eval_task)[-1]
        card = next(card for card in cards if last in card.tasks)
        return cls(card, eval_task, protocol_for(corpus, last.target, root.task.protocol), trained_tasks)

    @property
    def last_stage(self) -> Task:
        return stages(self.eval_task)[-1]

    def decode(self, ids: list[int]) -> str:
        return self.card.vocabulary.decode(ids, self.last_stage.target)


def reads_typed_lines(root: Any) -> bool:
    return root.interactive.buffer_size > 0  # only fairseq-interactive has a buffer
