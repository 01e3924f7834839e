import numpy as np
import pytest
import torch

from floorcast.errors import FloorcastError
from floorcast_lab.faces.lr_asd import LrAsd, mfcc


@pytest.fixture(scope="module")
def golden(shared):
    return dict(np.load(shared / "oracles/lr-asd/golden.npz"))


@pytest.mark.oracle
@pytest.mark.parametrize(
    ("name", "file"), [("ava", "pretrain_AVA.model"), ("talkset", "finetuning_TalkSet.model")]
)
def test_it_gives_its_authors_outputs(shared, golden, name, file):
    network = LrAsd(shared / "models/lr-asd" / file)
    cepstra = mfcc(golden["pcm"] / np.float32(32768), 100)
    audio = network.audioEncoder(torch.tensor(cepstra))
    visual = network.visualEncoder(torch.tensor(golden["faces"]).float())
    assert cepstra == pytest.approx(golden["mfcc"], abs=1e-4)
    for key, ours in {
        "audio_embed": audio,
        "visual_embed": visual,
        "logits": network(audio, visual),
        "visual_logits": network.lossV(visual),
    }.items():
        assert np.abs(ours.numpy() - golden[f"{name}_{key}"]).max() < 1e-4


@pytest.mark.parametrize("content", [b"", b"not weights", None])
def test_other_files_are_refused(tmp_path, content):
    path = tmp_path / "weights.model"
    torch.save({"a": torch.zeros(1)}, path) if content is None else path.write_bytes(content)
    with pytest.raises(FloorcastError, match="cannot read LR-ASD"):
        LrAsd(path)
