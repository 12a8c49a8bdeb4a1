"""The flags with which `translate` writes a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import UserError

if TYPE_CHECKING:
    from ..api.results import Translation


@dataclass
class Destination:
    output: Path | None
    elan: Path | None
    media: Path | None
    overwrite: bool

    @property
    def suffix(self) -> str:
        return self.output.suffix.lower() if self.output else ""

    def check(self, inputs: Sequence[Path], spans: Path | None, as_json: bool) -> None:
        """All that can be known before the model runs."""
        from ..corpora.eaf import Document
        from ..timeline.outputs import check_output

        if (self.elan or self.media) and self.suffix != ".eaf":
            raise UserError("--elan and --media are for writing an ELAN file; add -o NAME.eaf")
        if self.output is None:
            if self.overwrite:
                raise UserError("--overwrite replaces the file of -o; add -o, or leave it out")
            return
        if as_json:
            raise UserError("--json prints, and -o writes a file; for JSON in a file, give only -o NAME.jsonl")
        check_output(self.output, filter(None, [*inputs, spans, self.elan, self.media]), self.overwrite)
        if self.media and not self.media.is_file():
            raise UserError(f"{self.media}: no such video; check the path")
        if self.elan:
            Document(self.elan)

    def write(
        self, results: list["Translation"], inputs: Sequence[Path], spans: Path | None, is_recording: bool
    ) -> None:
        from ..timeline.outputs import TIMED_SUFFIXES, write_results

        assert self.output is not None
        if self.suffix in TIMED_SUFFIXES and not is_recording and len(results) != 1:
            raise UserError(
                f"{self.output}: holds the times of one recording, but there are {len(results):,} inputs; "
                "write .tsv or .jsonl, or give one recording with --segment"
            )
        elan = self.elan or (spans if spans and spans.suffix.lower() == ".eaf" else None)
        write_results(results, self.output, self.media or next(iter(inputs), None), elan, self.overwrite)
        click.echo(f"wrote {len(results):,} results to {self.output}", err=True)
