"""CPU cost of the video stage: the bundled detector beside LR-ASD, and a six-face video in full."""

import argparse
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch

from floorcast.asd.bundled import BundledDetector
from floorcast.asd.model import SceneFrame
from floorcast.engine import Engine
from floorcast.faces.mtcnn import Mtcnn
from floorcast.faces.tracker import Tracker
from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast.replay import replay
from floorcast_lab.faces.footage import grid_frames
from floorcast_lab.faces.lr_asd_scoring import LrAsdBaseline, crop_face

# None of these people is in the training data or in the test scenes.
CLIPS = (
    "web/web-7_180.mp4",
    "web/web-8_233.mp4",
    "vox/vox-07_227.mp4",
    "mead/mead-m003_106.mp4",
    "mead/mead-m030_108.mp4",
    "mead/mead-w036_110.mp4",
)
SECONDS = 10


def make_gallery(clips: Path, path: Path) -> None:
    """Six talkers tiled at 640 x 360, with the first one's sound."""
    inputs = [part for clip in CLIPS for part in ("-stream_loop", "-1", "-i", str(clips / clip))]
    fit = "scale=212:180:force_original_aspect_ratio=increase,crop=212:180,setsar=1"
    tiles = "".join(f"[{i}:v]{fit}[t{i}];" for i in range(len(CLIPS)))
    stack = "".join(f"[t{i}]" for i in range(len(CLIPS))) + "xstack=grid=3x2,pad=640:360[v]"
    output = ["-map", "[v]", "-map", "0:a", "-t", str(SECONDS), "-preset", "veryfast", str(path)]
    subprocess.run(
        ["ffmpeg", "-v", "error", *inputs, "-filter_complex", tiles + stack, *output], check=True
    )


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def tracked_frames(path: Path, faces: int) -> list[SceneFrame]:
    tracker, frames = Tracker(Mtcnn()), []
    for _, picture, sound in grid_frames(MediaFile(path)):
        found = list(tracker.update(picture).items())[:faces]
        boxes, mouths = {n: face.box for n, face in found}, {n: face.mouth for n, face in found}
        frames.append(SceneFrame(sound, picture.grey, boxes, mouths))
    return frames


def run_bundled(detector: BundledDetector, frames: list[SceneFrame]) -> None:
    state = detector.new_state()
    for frame in frames:
        detector.step([state], [frame])


def run_lr_asd(baseline: LrAsdBaseline, frames: list[SceneFrame]) -> None:
    crops = []
    for frame in frames:
        x, y, w, h = np.array(next(iter(frame.boxes.values()))) * (frame.grey.shape[::-1] * 2)
        crops.append(crop_face(frame.grey, x + w / 2, y + h / 2, max(w, h) / 2))
    baseline.whole_track(np.array(crops), np.concatenate([frame.audio for frame in frames]))


def compare_detectors(path: Path, weights: Path) -> None:
    detector, baseline = BundledDetector(), LrAsdBaseline(weights)
    one, six = tracked_frames(path, 1), tracked_frames(path, 6)
    rows = {
        "LR-ASD, offline": (run_lr_asd, baseline, one),
        "bundled, streaming, six faces": (run_bundled, detector, six),
        "bundled, streaming, one face": (run_bundled, detector, one),
    }
    rounds = [{name: cpu_seconds(*work) for name, work in rows.items()} for _ in range(3)]
    costs = {
        name: 1000 * min(r[name] for r in rounds) / sum(len(frame.boxes) for frame in work[2])
        for name, work in rows.items()
    }
    print("| detector, features included | CPU ms a face-frame | of LR-ASD (target: 1/6) |")
    print("| --- | --- | --- |")
    for name, cost in costs.items():
        print(f"| {name} | {cost:.2f} | 1/{costs['LR-ASD, offline'] / cost:.1f} |")


def analyze(path: Path, faces: str) -> str:
    """Decoding, detection, both models and the decisions, as `floorcast analyze` runs them."""
    media, engine = MediaFile(path), Engine(load_models(ModelOptions(faces=faces)))
    started = time.process_time()
    ticks = replay(engine, {"gallery": media})
    counts = [len(frame.faces) for tick in ticks for frame in tick.frames.get("gallery", ())]
    share = (time.process_time() - started) / (media.duration or SECONDS)
    return f"{share:.3f} ({np.mean(counts):.1f} faces)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    shared = parser.parse_args().shared
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder) / "short.mp4", Path(folder) / "long.mp4"
        make_gallery(shared / "data/av/eval-only", short)
        loop = ["-stream_loop", "9", "-i", str(short), "-c", "copy", str(long)]
        subprocess.run(["ffmpeg", "-v", "error", *loop], check=True)
        compare_detectors(short, shared / "models/lr-asd/pretrain_AVA.model")
        print(f"\n| cores for six faces at 360p (target: 0.3) | {SECONDS} s | {10 * SECONDS} s |")
        print("| --- | --- | --- |")
        for name, faces in {"MTCNN": "mtcnn", "YuNet": str(shared / "models/yunet")}.items():
            print(f"| {name} | {analyze(short, faces)} | {analyze(long, faces)} |")


if __name__ == "__main__":
    main()
