"""Commands that make training data."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from ..data.poses import PoseFormat, PoseOptions
from ..errors import UserError
from ..files import STDIN, read_lines
from .shared import PATH, Decorator, import_options, one_path, options_of, stacked, take

SPLITS = ("train", "dev", "test")


def _split_options(name: str) -> Decorator:
    """Each may be repeated, and what they name is joined."""
    repeatable = partial(click.option, type=PATH, multiple=True)
    table_help, mt_help = f"The {name} annotations; may be repeated.", f"Parallel text for {name}; may be repeated."
    mt_flag = "--mt" if name == "train" else f"--mt-{name}"
    return stacked(
        repeatable(f"--{name}", required=name != "test", metavar="TABLE", help=table_help),
        repeatable(f"--{name}-features", help="HDF5, a pickle, a folder, or `none`; may be repeated."),
        repeatable(mt_flag, f"{name}_mt", type=(PATH, PATH), metavar="SOURCE TARGET", help=mt_help),
    )


@click.command()
@click.argument("data", type=PATH)
@stacked(*map(_split_options, SPLITS))
@import_options
@click.option(
    "--features-by", type=click.Choice(["auto", "id", "row"]), default="auto", help="What the features' keys are."
)
@click.option("--stride", type=click.IntRange(1), default=1, help="Use every Nth step of each clip.")
@click.option("--copy-features", is_flag=True, help="Copy HDF5 features into DATA instead of reading them in place.")
@one_path("--videos", help="A folder of videos or frame folders, in place of features, to train an extractor.")
@click.option(
    "--frame-rate",
    type=click.FloatRange(1),
    help="Read videos and .pose files at this rate, or state the rate of arrays. [default: the files' commonest]",
)
@options_of(PoseOptions)
@click.option(
    "--vocab-size", type=click.IntRange(1), help="Units in all. [default: the characters + 1,000, with --mt + 8,000]"
)
@one_path("--vocab-from", metavar="MODEL", help="Use this model's vocabulary.")
@click.option("--protocol", help="How to score the text. [default: by corpus and script]")
@click.option("--overwrite", is_flag=True, help="Replace what an earlier prepare wrote in DATA. Other files stay.")
def prepare(data: Path, vocab_from: Path | None, overwrite: bool, **given: Any) -> None:
    """Check a corpus, learn its vocabulary and write the folder DATA."""
    from ..corpora import prepare as preparing
    from ..corpora.annotations import ImportOptions
    from ..corpora.splits import PrepareOptions, SplitFiles

    files = {}
    for name in SPLITS:
        tables, features, mt = given.pop(name), given.pop(f"{name}_features"), given.pop(f"{name}_mt")
        if features and given["videos"]:
            raise UserError(f"--videos takes the place of features; leave out --{name}-features")
        if tables:
            files[name] = SplitFiles(list(tables), list(features), list(mt))
        elif features or mt:
            raise UserError(f"the {name} split has features or MT pairs but no table; add --{name}")
    importing, pose = take(ImportOptions, given), take(PoseOptions, given)
    options = PrepareOptions(importing=importing, pose=pose, **given)
    if vocab_from:
        from ..saved.model_files import load_model
        from ..text.vocabulary import Vocabulary

        if options.vocab_size:
            raise UserError("--vocab-from fixes the vocabulary; leave out --vocab-size")
        card = load_model(vocab_from).card
        if isinstance(card.vocabulary, Vocabulary):  # the others fit any folder
            options.vocabulary = card.vocabulary
        options.model_pose = PoseFormat(**card.signs.pose) if card.signs.width and card.signs.pose else None
    click.echo("\n".join([*preparing.prepare(data, files, options, overwrite), f"wrote {data}"]))


@click.command()
@click.argument("file", type=PATH, default=STDIN)
@click.option("--language", required=True, help="A code such as en or de.")
@click.option("--lower/--keep-case", default=True, help="Lower-case the text. [default: lower]")
@click.option("--keep-punctuation", is_flag=True)
def tokenize(file: Path, language: str, lower: bool, keep_punctuation: bool) -> None:
    """Preprocess MT text as the paper does: Moses tokens, lower case, no punctuation."""
    from ..text import cleanup

    for line in cleanup.tokenize(read_lines(file), language, lower, keep_punctuation):
        print(line)


@click.command("demo-corpus")
@click.argument("folder", type=PATH)
@click.option("--sentences", type=click.IntRange(20), default=2000, show_default=True, help="In the training split.")
def demo_corpus(folder: Path, sentences: int) -> None:
    """Generate a toy signing corpus, to try the commands on."""
    from ..corpora.toy import write_toy_corpus

    write_toy_corpus(folder, sentences)
    click.echo(f"wrote a generated corpus to {folder}")
