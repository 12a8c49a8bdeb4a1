"""The five tasks that one model serves."""

from enum import StrEnum

CASCADE = "cascade"  # Sign2Gloss, then Gloss2Text


class Task(StrEnum):
    """In the order in which they are packed: signed sources come first."""

    SIGN2TEXT = "sign2text"
    SIGN2GLOSS = "sign2gloss"
    TEXT2GLOSS = "text2gloss"
    GLOSS2TEXT = "gloss2text"
    MT = "mt"

    @property
    def source(self) -> str:
        return "foreign" if self is Task.MT else self.value.partition("2")[0]

    @property
    def target(self) -> str:
        return "text" if self is Task.MT else self.value.partition("2")[2]

    @property
    def signed(self) -> bool:
        return self.source == "sign"


EVAL_TASKS = (*(task.value for task in Task), CASCADE)


def stages(eval_task: str) -> list[Task]:
    return [Task.SIGN2GLOSS, Task.GLOSS2TEXT] if eval_task == CASCADE else [Task(eval_task)]


def main_task(tasks: list[Task]) -> Task:
    """The task that validation scores, and that decoding runs unless told otherwise."""
    ranking = [Task.SIGN2TEXT, Task.GLOSS2TEXT, Task.SIGN2GLOSS, Task.TEXT2GLOSS, Task.MT]
    return min(tasks, key=ranking.index)
