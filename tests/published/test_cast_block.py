import numpy as np
import pytest
import torch

from floorcast.asd.peers import peer_table
from floorcast.runtime.session import open_session
from floorcast_lab.attention import remember
from floorcast_lab.cast_block import CastBlock
from floorcast_lab.export import export_onnx

WIDTH, FRAMES = 16, 12


class Step(torch.nn.Module):
    def __init__(self, block):
        super().__init__()
        self.block = block

    def forward(self, x, peers, past, age):
        out, entry = self.block.step(x, peers, past, age)
        return out, remember(past, entry, age)


@pytest.fixture(scope="module")
def block():
    torch.manual_seed(0)
    return CastBlock(WIDTH, heads=2, window=5, gate=0.7).requires_grad_(False)


def test_peers_are_the_rows_of_the_same_scene():
    assert peer_table([2, 0, 1]).tolist() == [[0, 1], [0, 1], [2, -1]]


def test_a_prefix_of_the_input_gives_a_prefix_of_the_output(block):
    x, present = torch.randn(2, 3, FRAMES, WIDTH), torch.ones(2, 3, FRAMES, dtype=torch.bool)
    prefix = block(x[:, :, :7], present[:, :, :7])
    torch.testing.assert_close(prefix, block(x, present)[:, :, :7])


def test_exported_steps_equal_the_whole_sequence_as_faces_come_and_go(block, tmp_path):
    path = tmp_path / "step.onnx"
    example = {
        "x": torch.zeros(3, WIDTH),
        "peers": torch.from_numpy(peer_table([2, 1])),
        "past": torch.zeros(3, *block.past_shape),
        "age": torch.zeros(3, dtype=torch.int64),
    }
    export_onnx(Step(block), path, example, ["out", "next_past"], dynamic={"peers": [0, 1]})
    assert b".py" not in path.read_bytes()
    session = open_session(path)

    spans = torch.tensor([[[0, 12], [2, 9], [4, 11]], [[1, 10], [0, 0], [0, 0]]])
    frames = torch.arange(FRAMES)
    present = (frames >= spans[..., :1]) & (frames < spans[..., 1:])
    x = torch.randn(2, 3, FRAMES, WIDTH)
    whole = block(x, present).numpy()
    past = np.zeros((2, 3, *block.past_shape), np.float32)
    for frame in range(FRAMES):
        here = present[..., frame].numpy()
        inputs = {
            "x": x.numpy()[:, :, frame][here],
            "peers": peer_table(here.sum(1)),
            "past": past[here],
            "age": frame - spans[..., 0].numpy()[here],
        }
        out, past[here] = session.run(None, inputs)
        np.testing.assert_allclose(out, whole[:, :, frame][here], atol=1e-5)
