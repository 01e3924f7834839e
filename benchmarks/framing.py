"""How well the director frames the speaker in ../shared/data/av-scenes, through the whole engine.

Each frame of each turn counts, from 0.8 s into the turn. A face is framed when its labelled centre
lies in a crop of a close or pair shot; a wide shot frames nobody. LiveKit cannot choose among the
faces of one camera, so the peer cuts to the best-scoring face, from the same scores.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import cv2
from rich.console import Console
from rich.table import Table

from floorcast.engine import Engine
from floorcast.floor.director import DirectorOptions
from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast.replay import replay
from floorcast.units import FRAME_RATE, FRAME_SECONDS

GRACE = 0.8


def directed(events):
    """Cuts as (time, crops). A wide shot has no crops."""
    return [
        (event.time, [] if event.shot == "wide" else [subject.crop for subject in event.subjects])
        for event in events
        if event.type == "focus_changed"
    ]


def best_face(frames):
    cuts, current = [(0.0, [])], None
    for frame in frames:
        best = max(frame.faces, key=lambda face: face.p, default=None)
        time = frame.time + FRAME_SECONDS
        ready = time - cuts[-1][0] >= DirectorOptions.min_shot_duration
        if best and best.p >= 0.5 and best.face != current and ready:
            current = best.face
            cuts.append((time, [best.box]))
    return cuts


def shown_faces(scene, frame, crops):
    shown = set()
    for number, face in enumerate(scene["faces"]):
        x, y, width, height = face["face_boxes"][frame]
        x, y = (x + width / 2) / scene["width"], (y + height / 2) / scene["height"]
        if any(c[0] <= x <= c[0] + c[2] and c[1] <= y <= c[1] + c[3] for c in crops):
            shown.add(number)
    return shown


def measure(scene, cuts):
    counts = Counter(cuts=len(cuts) - 1, seconds=scene["seconds"])
    for frame in range(scene["frames"]):
        time = (frame + 0.5) / FRAME_RATE
        crops = next((crops for at, crops in reversed(cuts) if at <= time), [])
        shown = shown_faces(scene, frame, crops)
        turns = {
            number: start
            for number, face in enumerate(scene["faces"])
            for start, end in face["speaking"]
            if start <= time < end
        }
        for speaker, start in turns.items():
            if time >= start + GRACE:
                counts["due"] += 1
                counts["framed"] += speaker in shown
                counts["alone"] += shown == {speaker}
                counts["others"] += bool(shown) and not shown & turns.keys()
        if any(start + GRACE <= time < end for start, end in scene["offscreen_speech"]):
            counts["off screen"] += 1
            counts["wide"] += not crops
    return counts


def figures(counts):
    shares = [counts[key] / counts["due"] for key in ("framed", "alone", "others")]
    wide = counts["wide"] / counts["off screen"]
    cuts = 60 * counts["cuts"] / counts["seconds"]
    return [*(f"{share:.1%}" for share in shares), f"{cuts:.1f}", f"{wide:.0%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--models", default="bundled")
    parser.add_argument("--faces", default="auto")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    models = load_models(ModelOptions(models=arguments.models, faces=arguments.faces))
    columns = ("", "framed", "alone", "only others", "cuts a minute", "wide when off screen")
    table = Table(*columns, caption=", ".join(f"{k}: {v}" for k, v in models.names.items()))
    ours, peer = Counter(), Counter()
    for video in sorted((arguments.shared / "data" / "av-scenes").glob("*.mp4")):
        scene = json.loads(video.with_suffix(".json").read_text())
        ticks = list(replay(Engine(models), {"room": MediaFile(video)}))
        counts = measure(scene, directed(event for tick in ticks for event in tick.events))
        frames = [frame for tick in ticks for frame in tick.frames.get("room", [])]
        ours.update(counts)
        peer.update(measure(scene, best_face(frames)))
        table.add_row(video.stem, *figures(counts))
    table.add_section()
    table.add_row("Floorcast", *figures(ours))
    table.add_row("best-scoring face", *figures(peer))
    table.add_row("target", ">= 80%", ">= 60%", "<= 10%", "<= 28", "")
    Console().print(table)


if __name__ == "__main__":
    main()
