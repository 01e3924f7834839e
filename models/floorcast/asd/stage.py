"""The video stage: pictures and sound in, a score for each face in each frame out."""

from collections.abc import Mapping
from typing import Any

from floorcast.asd.grid import Grid
from floorcast.asd.model import SceneFrame, SpeakerDetector
from floorcast.faces.boxes import inside_picture
from floorcast.faces.model import FaceDetector
from floorcast.faces.tracker import Tracker
from floorcast.scores import FaceScore, FrameScores
from floorcast.units import FRAME_RATE


class Scene(Grid):
    """One participant's camera and microphone. Push and process on one thread."""

    def __init__(self, tracker: Tracker, state: Any) -> None:
        super().__init__()
        self.tracker = tracker
        self.state = state
        self.effort = 1
        """Faces are detected this many times less often than usual."""


class VideoStage:
    """Holds only the models. Each scene holds its own state, so rooms can share a stage."""

    def __init__(self, face_detector: FaceDetector, speaker_detector: SpeakerDetector) -> None:
        self.face_detector = face_detector
        self.speaker_detector = speaker_detector

    def new_scene(self) -> Scene:
        return Scene(Tracker(self.face_detector), self.speaker_detector.new_state())

    def process(self, until: Mapping[Scene, float]) -> dict[Scene, list[FrameScores]]:
        """Steps each scene through every frame that ends by its time, the scenes in one batch."""
        results: dict[Scene, list[FrameScores]] = {scene: [] for scene in until}
        scenes = list(until)
        while scenes:
            scenes = self._step(scenes, until, results)
        return results

    def _step(
        self,
        scenes: list[Scene],
        until: Mapping[Scene, float],
        results: dict[Scene, list[FrameScores]],
    ) -> list[Scene]:
        """Scores one frame of each scene that has one, and returns those scenes."""
        stepped, frames, seen = [], [], []
        for scene in scenes:
            if (taken := scene.take(until[scene])) is None:
                continue
            number, picture, sound, resumed = taken
            if resumed:
                scene.tracker.reset()
            faces = scene.tracker.update(picture, scene.effort)
            boxes = {i: f.box if scene.tracker.visible(i) else None for i, f in faces.items()}
            mouths = {i: face.mouth for i, face in faces.items()}
            stepped.append(scene)
            frames.append(SceneFrame(sound, picture.grey, boxes, mouths))
            seen.append((number / FRAME_RATE, faces, picture.width / picture.height))
        if not stepped:
            return []
        scored = self.speaker_detector.step([scene.state for scene in stepped], frames)
        for scene, p, (time, faces, aspect) in zip(stepped, scored, seen, strict=True):
            scores = tuple(FaceScore(i, inside_picture(f.box), p[i]) for i, f in faces.items())
            results[scene].append(FrameScores(time, scores, aspect))
        return stepped
