"""The bundled personal VAD alone and with a verifier, by default CAM++ from the senko wheel."""

import argparse
import tempfile
import time
from pathlib import Path

from floorcast.models import ModelOptions, load_voice
from floorcast.units import SAMPLE_RATE
from floorcast_lab.voice.evaluate import evaluate
from floorcast_lab.voice.trials import read_trials
from tests.support.published import camplusplus

DATA = Path(__file__).parents[2] / "shared/data"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["pvad-rooms"], help="folders of ../shared/data")
    parser.add_argument("--verifier", help="ecapa, or a speaker encoder in ONNX")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verifier = options.verifier or str(camplusplus(Path(folder)))
        stages = {
            "alone": load_voice(ModelOptions()),
            "verified": load_voice(ModelOptions(verifier=verifier)),
        }
    print("target: AP of at least 0.93 on pvad-rooms")
    for name in options.sets:
        labels = sorted((DATA / name).glob("*.json"))
        trials = [trial for path in labels for trial in read_trials(path, None)]
        seconds = sum(len(trial.samples) for trial in trials) / SAMPLE_RATE
        for kind, stage in stages.items():
            started = time.process_time()
            figures = evaluate(stage, trials)
            share = (time.process_time() - started) / seconds
            print(f"\n{name}, {kind}: {share:.1%} of a core, scoring included")
            for key, figure in figures.items():
                print(f"  {key:13} {figure:.3f}")


if __name__ == "__main__":
    main()
