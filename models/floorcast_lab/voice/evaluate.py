"""`floorcast eval voice`: any personal VAD, through the voice stage and the gate."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

from floorcast.errors import FloorcastError
from floorcast.models import ModelOptions, load_voice
from floorcast.scores import VoiceScores
from floorcast.units import Floats
from floorcast.voice.stage import VoiceStage, VoiceStream
from floorcast_lab import metrics, turn_metrics
from floorcast_lab.turn_metrics import Mask, SceneTurns
from floorcast_lab.voice.trials import Trial, find_label_files, read_trials

_BATCH = 16


@dataclass(frozen=True)
class Scored:
    """A trial's scored hops."""

    recording: Path
    scores: Floats
    target: Mask
    others: Mask
    turns: SceneTurns | None = None


Recordings = Sequence[list[Scored]]
"""The trials of one recording share its audio, so the bootstrap draws them together."""


def score_trials(stage: VoiceStage, trials: Iterable[Trial]) -> tuple[list[Scored], list[Scored]]:
    """Results for the enrolled voices, and for any speech (once for each recording)."""
    personal = []
    plain: dict[Path, Scored] = {}
    for trial, scores in _run(stage, iter(trials)):
        kept = trial.scored
        speech = (trial.target | trial.others)[kept]
        plain.setdefault(
            trial.recording, Scored(trial.recording, scores.speech[kept], speech, ~speech)
        )
        if trial.enrolment is not None:
            gated = turn_metrics.run_gate(scores)
            turns = turn_metrics.measure_scene(
                gated, trial.target & kept, trial.others, trial.turns
            )
            masks = trial.target[kept], (trial.others & ~trial.target)[kept]
            personal.append(Scored(trial.recording, scores.target[kept], *masks, turns))
    return personal, list(plain.values())


def _run(stage: VoiceStage, trials: Iterator[Trial]) -> Iterator[tuple[Trial, VoiceScores]]:
    while batch := list(islice(trials, _BATCH)):
        streams: dict[VoiceStream, Trial] = {}
        for trial in batch:
            try:
                profile = None if trial.enrolment is None else stage.enroll(trial.enrolment)
                streams[stage.new_stream(profile)] = trial
            except FloorcastError as error:
                print(f"floorcast: left out {trial.name}: {error}", file=sys.stderr)
        scores = stage.process({stream: trial.samples for stream, trial in streams.items()})
        yield from ((trial, scores[stream]) for stream, trial in streams.items())


def _pooled(recordings: Recordings) -> tuple[Floats, Mask, Mask]:
    trials = [trial for recording in recordings for trial in recording]
    return (
        np.concatenate([trial.scores for trial in trials]),
        np.concatenate([trial.target for trial in trials]),
        np.concatenate([trial.others for trial in trials]),
    )


def _average_precision(recordings: Recordings) -> float:
    scores, target, _ = _pooled(recordings)
    return metrics.average_precision(target, scores)


def _false_alarms(recordings: Recordings) -> float:
    scores, target, others = _pooled(recordings)
    return metrics.false_alarms_at_recall(scores[target], scores[others], 0.9)


def _area(recordings: Recordings) -> float:
    scores, speech, _ = _pooled(recordings)
    return metrics.area_under_roc(speech, scores)


def _turns(recordings: Recordings) -> turn_metrics.TurnFigures:
    return turn_metrics.pool([t.turns for recording in recordings for t in recording if t.turns])


Measures = dict[str, tuple[str, str, Callable[[Recordings], float]]]
"""By JSON key: the title, the number format and the measure."""
_PERSONAL: Measures = {
    "ap": ("Average precision", ".3f", _average_precision),
    "false_alarms": ("False alarms on other speakers at 90% recall", ".1%", _false_alarms),
    "zeroed": ("Gate: the user's speech zeroed", ".1%", lambda r: _turns(r).zeroed),
    "through": ("Gate: bystander turns that get through", ".1%", lambda r: _turns(r).through),
    "hold_p90": ("Gate: longest hold, 90th percentile (s)", ".2f", lambda r: _turns(r).hold_p90),
}
_PLAIN: Measures = {"speech_auc": ("Plain VAD: area under the ROC curve", ".3f", _area)}


def evaluate(stage: VoiceStage, trials: Iterable[Trial]) -> dict[str, metrics.Estimate]:
    """Every figure that the trials' labels allow."""
    figures = {}
    for results, measures in zip(score_trials(stage, trials), (_PERSONAL, _PLAIN), strict=True):
        recordings: dict[Path, list[Scored]] = {}
        for result in results:
            recordings.setdefault(result.recording, []).append(result)
        for key, (_, _, measure) in measures.items() if results else ():
            figures[key] = metrics.bootstrap(list(recordings.values()), measure)
    return {key: figure for key, figure in figures.items() if np.isfinite(figure.value)}


def _table(folder: Path, figures: dict[str, metrics.Estimate]) -> Table:
    table = Table("Measure", "Value (95% interval)", title=Text(str(folder)), title_justify="left")
    for key, figure in figures.items():
        title, spec, _ = (_PERSONAL | _PLAIN)[key]
        table.add_row(title, format(figure, spec))
    return table


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="floorcast eval voice", description=__doc__)
    add = parser.add_argument
    add(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="scene folders, or RTTM files or folders",
    )
    add("--audio", type=Path, help="the recordings' folder, if they are not beside their labels")
    add("--json", action="store_true", help="print one JSON object for each folder, not tables")
    add("--models", default="bundled", help="bundled or published")
    add("--voice", help="bundled, firered, or a folder from floorcast train voice")
    add("--verifier", help="ecapa, or a speaker encoder in ONNX")
    add("--device", default="auto", help="auto, cpu or cuda")
    args = parser.parse_args(argv)
    folders = [found for path in args.paths for found in find_label_files(path).items()]
    stage = load_voice(
        ModelOptions(
            models=args.models, voice=args.voice, verifier=args.verifier, device=args.device
        )
    )
    for folder, files in folders:
        figures = evaluate(stage, (t for file in files for t in read_trials(file, args.audio)))
        if not figures:
            raise FloorcastError(
                f"nothing to measure in {folder}: it needs both speech and silence"
            )
        if args.json:
            print(json.dumps({"data": str(folder)} | {k: asdict(v) for k, v in figures.items()}))
        else:
            Console().print(_table(folder, figures))
