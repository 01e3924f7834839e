"""From PCM and pixels, frame by frame, against the logits of the authors' model."""

import numpy as np
import pytest
import torch

from benchmarks.cast_cpu import score_clip
from floorcast.asd.cast_network import CHUNK_SAMPLES, CastFrame, CastNetwork, CastScene
from floorcast.runtime.downloads import fetch
from floorcast.runtime.onnx_backend import OnnxBackend
from floorcast.runtime.published import PUBLISHED
from floorcast.runtime.steps import Stepper
from floorcast.units import FRAME_SAMPLES
from floorcast_lab.published.checkpoints import read_cast, read_mimi
from floorcast_lab.published.save import save_step
from floorcast_lab.published.torch_backend import TorchBackend, load_backends

pytestmark = pytest.mark.oracle
FRAMES = 50


def clip(golden, case):
    frames = []
    for n, audio in enumerate(golden["audio"].reshape(-1, FRAME_SAMPLES)[:FRAMES]):
        faces = [0] if case == "solo" else range(5)
        if case.startswith("live"):
            faces = [f for f in faces if n in range(*golden["span"][f])]
        masked = frozenset(f for f in faces if case == "masked" and not golden["present"][f, n])
        crops = {f: golden["faces"][f, n] * (f not in masked) for f in faces}
        frames.append(CastFrame(audio, crops, masked))
    return frames


def as_table(scored):
    return np.array([[frame.get(face, np.nan) for frame in scored] for face in range(5)])


def stream(network, frames):
    scene = CastScene()
    return as_table([network.step([scene], [frame])[0] for frame in frames])


def assert_close(actual, expected, tolerance=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def onnx_network(converted, folder):
    return CastNetwork(OnnxBackend(converted("mimi")), OnnxBackend(folder))


def torch_steps(makers_files, window):
    mimi = read_mimi(fetch(PUBLISHED["mimi"].file))
    return mimi.eval(), read_cast(makers_files / "ava_cast.ckpt", window).eval()


def test_the_synthetic_weights_are_the_ones_of_the_reference(makers_files):
    tensors = torch.load(makers_files / "ava_cast.ckpt")["state_dict"].values()
    assert sum(t.double().abs().sum() for t in tensors) == pytest.approx(508530.12, abs=0.01)


def test_mimi_matches_past_its_ten_second_window(converted, golden):
    mimi = Stepper(OnnxBackend(converted("mimi")))
    row = mimi.new_row()
    chunks = golden["audio"].reshape(-1, 1, CHUNK_SAMPLES)
    latents = np.concatenate([mimi.step([row], {"samples": chunk}) for chunk in chunks])
    assert_close(latents, golden["mimi_latent"], 1e-5)

    # Attention sees only distances, so a month into a stream the same sound scores the same.
    later = mimi.new_row()
    later.age = 30 * 24 * 3600 * 25 // 2
    young = mimi.new_row()
    young.age = 1000
    for chunk in chunks[:10]:
        old, new = mimi.step([later, young], {"samples": np.repeat(chunk, 2, axis=0)})
        assert_close(old, new, 1e-5)


@pytest.mark.parametrize(
    ("case", "name"), [("grey", "cast-msdwild"), ("masked", "cast"), ("live", "cast-msdwild")]
)
def test_five_faces(converted, golden, case, name):
    logits = stream(onnx_network(converted, converted(name)), clip(golden, case))
    assert_close(logits, golden[f"{case}_logits"])


def test_one_face(converted, golden):
    logits = stream(onnx_network(converted, converted("cast")), clip(golden, "solo"))
    assert_close(logits[0], golden["solo_logits"])


def test_rings_of_sixteen_keys(converted, golden, makers_files, kept):
    folder = kept / "window-16"
    folder.mkdir(exist_ok=True)
    if not (folder / "write.onnx").exists():
        save_step(read_cast(makers_files / "ava_cast.ckpt", window=16), folder)
    logits = stream(onnx_network(converted, folder), clip(golden, "live_w16"))
    assert_close(logits, golden["live_w16_logits"])


def test_scenes_out_of_step_share_a_batch_and_reuse_rows(converted, golden):
    network = onnx_network(converted, converted("cast"))
    stream(network, clip(golden, "grey")[20:26])
    live, solo, delay = clip(golden, "live"), clip(golden, "solo"), 7
    empty = [CastFrame(live[30].audio, {})] * delay
    scenes = [CastScene(), CastScene()]
    scored = [network.step(scenes, pair) for pair in zip(empty + solo, live, strict=False)]
    alone, together = (as_table(scene) for scene in zip(*scored, strict=True))
    assert_close(together, golden["live_logits"])
    assert_close(alone[0, delay:], golden["solo_logits"][:-delay])


def test_the_torch_backend(golden, makers_files):
    steps = torch_steps(makers_files, window=16)
    network = CastNetwork(*(TorchBackend(step, "cpu", torch.float32) for step in steps))
    stream(network, clip(golden, "grey")[20:23])
    assert_close(stream(network, clip(golden, "live_w16")), golden["live_w16_logits"])


def test_the_torch_backend_in_half_precision(golden, converted):
    network = CastNetwork(*load_backends(converted("mimi"), converted("cast"), 250, "cpu"))
    logits = stream(network, clip(golden, "live")[:6])
    assert_close(logits, golden["live_logits"][:, :6], 0.02)


def test_the_benchmarks_sliding_window_is_the_same_network(golden, makers_files):
    logits = score_clip(*torch_steps(makers_files, window=750), clip(golden, "grey")[:20])
    assert_close(logits, golden["grey_logits"][:, :20])
