"""Trains each variant of the bundled detector from several seeds, and prints one table.

Run `python -m floorcast_lab.faces.ablation RUN LABELS` after `floorcast train faces --out RUN`.
"""

import argparse
import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from floorcast.asd.bundled import BundledDetector
from floorcast.asd.stage import VideoStage
from floorcast.faces.mtcnn import Mtcnn
from floorcast_lab.faces.batches import Studio
from floorcast_lab.faces.corpus import Corpus
from floorcast_lab.faces.labels import LabelledVideo, read_labels
from floorcast_lab.faces.measures import MEASURES
from floorcast_lab.faces.network import Mixer, export
from floorcast_lab.faces.scoring import labelled_part, stage_scorer
from floorcast_lab.faces.training import Recipe, train

_COLUMNS = ("mAP", "mAP_c", "FA_c")


def _measure(
    recipe: Recipe, studio: Studio, folder: Path, videos: list[LabelledVideo]
) -> list[float]:
    weights = folder / f"{recipe.name}.onnx"
    if not weights.exists():
        with contextlib.redirect_stdout(sys.stderr):
            export(train(recipe, studio, folder), weights)
    score = stage_scorer(VideoStage(Mtcnn(), BundledDetector(weights)))
    results = [score(video, labelled_part(video)) for video in videos]
    return [MEASURES[column](results) for column in _COLUMNS]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a folder with packed data")
    parser.add_argument("labels", type=Path, help="as for `floorcast eval faces`")
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args(argv)
    corpus, videos = Corpus.load(args.run / "corpus.npz"), read_labels(args.labels)
    studios = {"mel": Studio(corpus), "sinc": Studio(corpus, samples=True)}
    plain = Recipe(steps=args.steps)
    recipes = [replace(plain, mixer=m, c3asd=c) for c in (False, True) for m in get_args(Mixer)]
    print("| mixer | audio | C3ASD losses |", " | ".join(_COLUMNS), "|")
    print("| --- " * (3 + len(_COLUMNS)) + "|")
    for recipe in (*recipes, replace(plain, mixer="roster", audio="sinc")):
        runs = [
            _measure(
                replace(recipe, seed=seed), studios[recipe.audio], args.run / "ablation", videos
            )
            for seed in range(args.seeds)
        ]
        cells = [f"{x.mean():.1f} ({x.min():.1f} to {x.max():.1f})" for x in np.transpose(runs)]
        row = (recipe.mixer, recipe.audio, "yes" if recipe.c3asd else "no", *cells)
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
