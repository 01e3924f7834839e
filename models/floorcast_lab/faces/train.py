"""`floorcast train faces`: trains the bundled speaker detector on videos of people talking."""

import argparse
import json
from pathlib import Path
from typing import get_args

from floorcast.errors import FloorcastError
from floorcast_lab.faces.batches import Studio
from floorcast_lab.faces.corpus import Corpus
from floorcast_lab.faces.network import Audio, Mixer, export
from floorcast_lab.faces.training import Recipe, train


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="floorcast train faces", description=__doc__)
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder for packed data, checkpoints and asd.onnx"
    )
    add = parser.add_argument_group("data (leave out to use what --out already holds)").add_argument
    add(
        "--videos", type=Path, nargs="+", default=[], help="a folder per person, or a manifest.json"
    )
    add("--speech", type=Path, nargs="+", default=[], help="more voices, as for `train voice`")
    add("--noise", type=Path, nargs="+", default=[], help="audio files or folders without speech")
    add("--faces", default="mtcnn", help="the face detector: mtcnn, yunet, or a folder with YuNet")
    add("--looks", type=int, default=40, help="the most random cameras that film one person")
    add("--pack-only", action="store_true", help="stop after packing, to train on another machine")

    add = parser.add_argument_group("training").add_argument
    add("--steps", type=int, default=4000)
    add("--seed", type=int, default=0)
    add("--mixer", choices=get_args(Mixer), default="cast", help="roster is ASDNet's")
    add("--audio", choices=get_args(Audio), default="mel", help="sinc is ASDNet's")
    add("--c3asd", action="store_true", help="add C3ASD's three losses")
    add("--start-from", type=Path, metavar="CHECKPOINT", help="a .pt file of an earlier run")
    add("--device", default="cpu", choices=["cpu", "cuda"])
    return parser


def _pack(args: argparse.Namespace, packed: Path) -> None:
    """Packs the data once, so that a stopped run resumes on the same."""
    record = args.out / "sources.json"
    named = [[str(path.resolve()) for path in x] for x in (args.videos, args.speech, args.noise)]
    sources = json.dumps([*named, args.faces, args.looks])
    if packed.exists():
        if not record.exists() or record.read_text() != sources:
            raise FloorcastError(f"{args.out} holds a run on other data: choose another --out")
        return
    # Only packing needs PyAV.
    from floorcast.faces.detector import load_face_detector
    from floorcast_lab.faces.prepare import prepare

    record.write_text(sources)
    detector = load_face_detector(args.faces)
    prepare(args.videos, args.speech, args.noise, detector, args.looks).save(packed)


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    if min(args.steps, args.looks) < 1 or args.seed < 0:
        raise FloorcastError("--steps and --looks must be at least 1, and --seed at least 0")
    packed = args.out / "corpus.npz"
    if not args.videos and (args.speech or args.noise or not packed.exists()):
        raise FloorcastError("--videos must name a folder of videos to train on")
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FloorcastError(f"cannot write to {args.out}: {error.strerror}") from error
    if args.videos:
        _pack(args, packed)
    if args.pack_only:
        return
    recipe = Recipe(
        steps=args.steps,
        seed=args.seed,
        mixer=args.mixer,
        audio=args.audio,
        c3asd=args.c3asd,
        start_from=args.start_from,
    )
    studio = Studio(Corpus.load(packed), samples=args.audio == "sinc")
    weights = args.out / "asd.onnx"
    export(train(recipe, studio, args.out, args.device), weights)
    print(f"Wrote {weights}. Use it with --asd {weights}")
