"""`floorcast train voice`: packs audio, trains the three stages, and writes ONNX weights.

Run it again with the same folder to resume. Once the folder has a `corpus`, it needs neither the
audio nor PyAV.
"""

import argparse
import json
from pathlib import Path

import torch

from floorcast.errors import FloorcastError
from floorcast_lab.voice.corpus import Corpus, split_speakers
from floorcast_lab.voice.silero import Silero, load_silero
from floorcast_lab.voice.steps import export_voice
from floorcast_lab.voice.train_encoder import train_encoder
from floorcast_lab.voice.train_matcher import train_matcher
from floorcast_lab.voice.train_speech import train_speech


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="floorcast train voice", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, required=True, help="a folder for the corpus, checkpoints and weights")
    for name, text in {
        "speech": "a folder with a subfolder for each speaker, Common Voice, Speech Commands, "
        "or a .jsonl manifest",
        "noise": "a folder of sounds with no speech",
        "rooms": "a folder of impulse responses",
    }.items():
        add(f"--{name}", type=Path, nargs="+", action="extend", default=[], help=text)
    add("--teacher", type=Path, help="Resemblyzer's pretrained.pt, to learn from as well")
    add("--encoder-steps", type=_positive, default=18000)
    add("--speech-steps", type=_positive, default=1000)
    add("--matcher-steps", type=_positive, default=2000)
    add("--device", default="cpu", choices=["cpu", "cuda"], help="where the encoder trains")
    return parser


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _corpus(args: argparse.Namespace, silero: Silero) -> Corpus:
    folder = args.out / "corpus"
    record = folder / "from.json"
    given = {name: list(map(str, getattr(args, name))) for name in ("speech", "noise", "rooms")}
    if record.exists():
        if any(given.values()) and given != json.loads(record.read_text()):
            raise FloorcastError(f"{args.out} was packed from other audio: name a new folder")
    elif not args.speech:
        raise FloorcastError(f"{args.out} has no corpus yet: give --speech")
    else:
        from floorcast_lab.voice.prepare import prepare
        from floorcast_lab.voice.teachers import Resemblyzer

        teacher = Resemblyzer(args.teacher) if args.teacher else None
        prepare(args.speech, args.noise, args.rooms, silero, teacher).save(folder)
        record.write_text(json.dumps(given))
    return Corpus.load(folder)


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    if args.device == "cuda" and not torch.cuda.is_available():
        raise FloorcastError("torch finds no CUDA device")
    torch.manual_seed(0)
    silero = load_silero()
    corpus = _corpus(args, silero)
    seen, unseen = split_speakers(corpus)
    out, device = args.out, torch.device(args.device)
    encoder = train_encoder(corpus, seen, out / "encoder.pt", args.encoder_steps, device).cpu()
    vad = train_speech(corpus, silero, out / "speech.pt", args.speech_steps)
    # A matcher fits only the networks that it was trained with.
    checkpoint = out / f"matcher-{args.encoder_steps}-{args.speech_steps}.pt"
    matcher = train_matcher(corpus, unseen, vad, encoder, checkpoint, args.matcher_steps)
    export_voice(vad, encoder, matcher, out)
    print(f"Wrote the weights. Use them with --voice {out}")
