import math

import numpy as np
import pytest
import torch

from floorcast.asd.bundled import MEL, BundledDetector
from floorcast.asd.model import SceneFrame
from floorcast.asd.motion import MOTION_SIZE, MouthReader, mouth_motion
from floorcast.asd.peers import peer_table
from floorcast.faces.tracker import Tracker
from floorcast_lab.faces.losses import supervised_contrast
from floorcast_lab.faces.network import NetworkStep, SpeakerNetwork, export
from floorcast_lab.faces.timeline import Whole

FRAMES = 45


def network(*options):
    torch.manual_seed(0)
    made = SpeakerNetwork(*options).eval().requires_grad_(False)
    # A new network says nearly the same to everything, which would hide a difference.
    for weights in made.parameters():
        weights *= 2 if weights.ndim > 1 else 1
    return made


def whole(made, audio, motion):
    timeline = Whole(len(motion) // len(audio))
    return made(audio, motion, timeline, timeline).logit.sigmoid()


def inputs(faces):
    return 2 * torch.randn(2, 4 * FRAMES, MEL.bands) - 8, torch.randn(
        2 * faces, FRAMES, MOTION_SIZE
    )


@pytest.mark.parametrize("faces", [1, 2, 5])
@pytest.mark.parametrize("mixer", ["cast", "roster", "none"])
def test_stepping_equals_the_whole_sequence(mixer, faces):
    made, (mel, motion) = network(mixer), inputs(faces)
    scene, peers = torch.arange(2).repeat_interleave(faces), torch.tensor(peer_table([faces] * 2))
    states, stepped = (None, None), []
    for i in range(FRAMES):
        p, _, *states = NetworkStep(made)(
            mel[:, 4 * i : 4 * i + 4], motion[:, i], scene, peers, *states
        )
        stepped.append(p)
    expected = whole(made, mel, motion)
    assert expected.std() > 0.01
    assert torch.allclose(torch.stack(stepped, 1), expected, atol=1e-4)


@pytest.mark.parametrize("mixer", ["cast", "roster"])
def test_a_face_sees_the_faces_of_its_own_scene_only(mixer):
    made, (mel, motion) = network(mixer), inputs(2)
    before = whole(made, mel, motion)
    motion[0] *= -3
    changed = (whole(made, mel, motion) - before).abs().amax(1) > 1e-5
    assert changed.tolist() == [True, True, False, False]


@pytest.mark.parametrize("options", [("cast", "mel"), ("roster", "sinc")])
def test_onnx_equals_torch(options, studio, mtcnn, tmp_path):
    made = network(*options)
    export(made, tmp_path / "asd.onnx")
    detector, tracker = BundledDetector(tmp_path / "asd.onnx"), Tracker(mtcnn)
    state, readers = detector.new_state(), [MouthReader() for _ in range(3)]
    streamed, motion = [], []
    for picture, sound in studio:
        faces = tracker.update(picture)
        boxes, mouths = {n: f.box for n, f in faces.items()}, {n: f.mouth for n, f in faces.items()}
        (p,) = detector.step([state], [SceneFrame(sound, picture.grey, boxes, mouths)])
        streamed.append(list(p.values()))
        motion.append([readers[n].read(picture.grey, *f.mouth, f.box[3]) for n, f in faces.items()])
    samples = np.concatenate([sound for _, sound in studio])
    audio = np.pad(samples, (MEL.history, 0)) if made.sinc else MEL.whole(samples)
    expected = whole(
        made, torch.tensor(audio)[None], torch.tensor(np.array(motion)).transpose(0, 1)
    )
    assert expected.std() > 0.01
    assert pytest.approx(expected.numpy(), abs=2e-4) == np.array(streamed).T


def test_a_moving_head_is_not_a_moving_mouth(talker, mtcnn):
    picture = talker[0][0]
    (face,) = mtcnn.scan(picture)
    x, y = face.mouth[0] * picture.width, face.mouth[1] * picture.height
    height = face.box[3] * picture.height
    nod = np.roll(picture.grey, 3, axis=0)
    jaw = np.concatenate([picture.grey[: round(y)], nod[round(y) :]])
    nodded, opened = (mouth_motion(picture.grey, after, x, y, height) for after in (nod, jaw))
    three_pixels = 3 * 32 / (0.7 * height)
    assert nodded[-1] == pytest.approx(three_pixels, rel=0.3)
    assert abs(nodded[:-2].reshape(8, 8, 4)[5:7, 2:6, 1].mean()) < 0.2 * three_pixels
    assert opened[:-2].reshape(8, 8, 4)[5:7, 2:6, 1].mean() > 0.6 * three_pixels


def test_supervised_contrast_has_its_textbook_value():
    embeddings = torch.tensor([[[1.0, 0], [0.6, 0.8], [0, 1]]])
    first = math.log(1 + math.exp(-0.6 / 0.07))
    second = math.log(1 + math.exp((0.8 - 0.6) / 0.07))
    loss = supervised_contrast(embeddings, torch.tensor([[True, True, False]]))
    assert loss.item() == pytest.approx((first + second) / 2, rel=1e-4)
