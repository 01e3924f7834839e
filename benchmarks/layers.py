"""What each simulcast layer costs in accuracy: the dev scenes, encoded as LiveKit's SDKs would."""

import tempfile
from pathlib import Path

import numpy as np

from floorcast.media.file import MediaFile
from floorcast.models import ModelOptions, load_models
from floorcast_lab.faces.labels import read_labels
from floorcast_lab.faces.measures import MEASURES
from floorcast_lab.faces.scoring import stage_scorer
from tests.support.media import ffmpeg

SCENES = Path("../shared/data/av-scenes")
# Height, frames a second, and bits a second.
LAYERS = {"360p": (360, 20, "450k"), "180p": (180, 15, "160k")}


def encoded(path, folder, height, rate, bits):
    output = Path(folder, f"{height}.webm")
    picture = ("-vf", f"fps={rate},scale=-2:{height}", "-an", "-threads", "1")
    codec = ("-c:v", "libvpx", "-b:v", bits, "-deadline", "realtime", "-cpu-used", "-6")
    ffmpeg(output, "-i", path, *picture, *codec)
    return MediaFile(output)


def main():
    score = stage_scorer(load_models(ModelOptions()).video)
    print("mAP, with the height of the smallest face in pixels")
    print(f"{'':16}{'original':>12}" + "".join(f"{name:>12}" for name in LAYERS))
    for video in read_labels(SCENES, None):
        original = MediaFile(video.path)
        face = np.percentile([box[3] for box in video.boxes(np.arange(len(video.frame)))], 10)
        print(f"{video.path.stem:16}", end="")
        with tempfile.TemporaryDirectory() as folder:
            copies = [encoded(video.path, folder, *layer) for layer in LAYERS.values()]
            for media in (original, *copies):
                accuracy = MEASURES["mAP"]([score(video, (original.audio(), media.video()))])
                pixels = face * next(media.video()).picture.height
                print(f"{f'{accuracy:.0f} ({pixels:.0f})':>12}", end="", flush=True)
        print()


if __name__ == "__main__":
    main()
