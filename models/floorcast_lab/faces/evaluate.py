"""`floorcast eval faces`: measures active speaker detectors on labelled video."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from floorcast.errors import FloorcastError
from floorcast.models import ModelOptions, load_models
from floorcast_lab.faces import conditions
from floorcast_lab.faces.labels import read_labels
from floorcast_lab.faces.lr_asd_scoring import LrAsdBaseline
from floorcast_lab.faces.measures import MEASURES, Result
from floorcast_lab.faces.scoring import Scorer, labelled_part, stage_scorer
from floorcast_lab.metrics import bootstrap

_LEGEND = """
In percent, with 95% intervals over videos. A face that is not tracked counts as a miss.
mAP_easy leaves out faces that talk unheard. mAP_c is for faces while another face speaks, and
FA_c is the share of false alarms among them at 90% recall. DER* is at a threshold of 0.5."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="floorcast eval faces", description=__doc__)
    add = parser.add_argument
    add("labels", type=Path, nargs="+", help="a scene's JSON, an AVA CSV, or a folder of either")
    add("--videos", type=Path, help="the videos' folder (default: beside the labels)")
    add("--each", action="store_true", help="add a row for each video")

    add = parser.add_argument_group("models").add_argument
    add("--models", default="bundled", help="bundled or published")
    add("--asd", help="bundled, cast, cast-msdwild, or a file from `floorcast train faces`")
    add("--faces", default="auto", help="auto, yunet, mtcnn, or a folder with YuNet")
    add("--device", default="auto", help="auto, cpu or cuda")
    add("--lr-asd", type=Path, metavar="WEIGHTS", help="add LR-ASD, offline and causal")
    add("--lr-asd-stride", type=int, default=12, metavar="N", help="causal: score every Nth frame")

    add = parser.add_argument_group("harder conditions, a row each").add_argument
    add("--offset", type=float, nargs="+", default=[], metavar="MS", help="sound late; <0: early")
    add("--fps", type=float, nargs="+", default=[], help="a slower camera")
    add("--corrupt", action="store_true", help="occlusion, pixelation, and any noise given below")
    add("--babble", type=Path, help="speech, which is mixed six voices at a time")
    add("--music", type=Path, help="an audio file or folder")
    add("--noise", type=Path, help="an audio file or folder")
    add("--snr", type=float, nargs="+", default=[0, -10], metavar="DB", help="default: 0 -10")
    return parser


def _conditions(args: argparse.Namespace) -> dict[str, conditions.Condition]:
    chosen: dict[str, conditions.Condition] = {"as recorded": conditions.unchanged}
    chosen |= {f"sound {ms:+g} ms": conditions.sound_late(ms / 1000) for ms in args.offset}
    chosen |= {f"{rate:g} fps": conditions.camera_rate(rate) for rate in args.fps}
    sources = {"babble": args.babble, "music": args.music, "noise": args.noise}
    noises = {k: conditions.read_noise(path, k == "babble") for k, path in sources.items() if path}
    if args.corrupt or noises:
        chosen |= conditions.corruptions(noises, args.snr)
    return chosen


def _scorers(args: argparse.Namespace) -> dict[str, Scorer]:
    baseline = LrAsdBaseline(args.lr_asd, args.lr_asd_stride) if args.lr_asd else None
    asd = ModelOptions(models=args.models, asd=args.asd).asd_name
    models = load_models(ModelOptions(asd=asd, faces=args.faces, device=args.device))
    scorers = {f"{models.names['asd']} with {models.names['faces']}": stage_scorer(models.video)}
    if baseline:
        scorers |= {"LR-ASD offline": baseline.offline, "LR-ASD causal": baseline.causal}
    return scorers


def _print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def _figures(results: Sequence[Result]) -> list[str]:
    if len(results) == 1:
        return [f"{measure(results):.1f}".replace("nan", "-") for measure in MEASURES.values()]
    return [f"{bootstrap(results, measure):.1f}" for measure in MEASURES.values()]


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    if not all(value > 0 for value in (*args.fps, args.lr_asd_stride)):
        raise FloorcastError("--fps and --lr-asd-stride must be above 0")
    videos = [video for source in args.labels for video in read_labels(source, args.videos)]
    chosen, scorers = _conditions(args), _scorers(args)
    _print_row("model", "condition", *MEASURES)
    _print_row(*["---"] * (2 + len(MEASURES)))
    for model, score in scorers.items():
        for name, condition in chosen.items():
            results = [score(video, labelled_part(video, condition)) for video in videos]
            _print_row(model, name, *_figures(results))
            for result in results if args.each else ():
                _print_row("", result.video.path.stem, *_figures([result]))
    print(_LEGEND)
