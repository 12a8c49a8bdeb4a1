"""A generated weather corpus. Each sign is a smooth random movement; the grammar reorders and adds words."""

import zlib
from pathlib import Path

import h5py
import numpy as np

from ..files import write_lines
from ..writing import require_vacant, writing_folder

WIDTH, SIGNERS = 24, 6
TIMES = {
    "TODAY": "today",
    "TOMORROW": "tomorrow",
    "NIGHT": "at night",
    "MONDAY": "on monday",
    "WEEKEND": "at the weekend",
}
PLACES = {"NORTH": "in the north", "SOUTH": "in the south", "COAST": "on the coast", "MOUNTAIN": "in the mountains"}
WEATHER = {"RAIN": "rain", "SNOW": "snow", "WIND": "wind", "FOG": "fog", "SUN": "sunshine", "STORM": "thunder"}
DEGREES = {"": "some", "STRONG": "a lot of", "LITTLE": "hardly any", "neg-HAVE": "no"}
MOODS = {"": "there will be", "MAYBE": "there may be"}
FOREIGN = str.maketrans("aeiou", "uoiea")  # the MT source language


def _sentence(rng: np.random.Generator) -> tuple[str, str]:
    time, place, weather, degree, mood = (
        list(table.items())[rng.integers(len(table))] for table in (TIMES, PLACES, WEATHER, DEGREES, MOODS)
    )
    glosses = " ".join(part[0] for part in (time, place, weather, degree, mood) if part[0])
    return glosses, " ".join(part[1] for part in (mood, degree, weather, place, time))


def _fixed(name: str, *shape: int) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)


def _sign(glosses: str, signer: str, rng: np.random.Generator) -> np.ndarray:
    movements = [
        np.linspace(_fixed(gloss, WIDTH), _fixed(f"{gloss} end", WIDTH), rng.integers(3, 7))
        for gloss in glosses.split()
    ]
    clip = np.concatenate(movements) + 0.3 * _fixed(signer, WIDTH)
    return (clip + 0.5 * rng.standard_normal(clip.shape)).astype(np.float32)


def write_toy_corpus(folder: Path, sentences: int) -> None:
    """{train,dev,test}.{tsv,h5} and mt.{source,target}. No dev or test sentence occurs in train or in the MT text."""
    require_vacant(folder)
    rng = np.random.default_rng(1)

    def draw(held_out: bool) -> tuple[str, str]:
        while (zlib.crc32((pair := _sentence(rng))[0].encode()) % 5 == 0) != held_out:
            pass
        return pair

    with writing_folder(folder) as scratch:
        for split, count in (("train", sentences), ("dev", sentences // 20), ("test", sentences // 20)):
            rows = ["id\tsigner\tgloss\ttext"]
            with h5py.File(scratch / f"{split}.h5", "w") as store:
                for number in range(count):
                    name, signer, (glosses, text) = (
                        f"{split}-{number}",
                        f"signer{rng.integers(SIGNERS)}",
                        draw(split != "train"),
                    )
                    store[name] = _sign(glosses, signer, rng)
                    rows.append("\t".join([name, signer, glosses, text]))
            write_lines(scratch / f"{split}.tsv", rows)
        texts = [draw(False)[1] for _ in range(sentences)]
        write_lines(scratch / "mt.source", (text.translate(FOREIGN) for text in texts))
        write_lines(scratch / "mt.target", texts)
