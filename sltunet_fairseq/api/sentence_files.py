"""The one reader that says what kind of text file a user gave."""

from pathlib import Path

from ..errors import UserError
from ..metrics.outputs import Sentences, read_sentences, with_ids

__all__ = ["Sentences", "read_sentence_file"]


def read_sentence_file(path: Path, side: str, references: bool = False) -> Sentences:
    """`side` is gloss, text or foreign."""
    if path.suffix.lower() in (".tsv", ".csv"):
        return _from_table(path, side)
    return read_sentences(path, references)


def _from_table(path: Path, side: str) -> Sentences:
    from ..corpora.annotations import ImportOptions
    from ..corpora.tables import read_table

    remedy = f"give a table with the columns id and {side}, or plain lines in a .txt file"
    try:
        table = read_table(path, "", ImportOptions())
    except UserError as error:
        if "--column" not in str(error):  # a flag of prepare's alone
            raise
        raise UserError(f"{path}: has no header with an id column; {remedy}") from error
    if side not in table.columns:
        raise UserError(f"{path}: has no {side}; {remedy}")
    return with_ids(path, zip(table.places, table.columns["id"], table.columns[side], strict=True))
