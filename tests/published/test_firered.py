"""The real loading code, on a graph with FireRedChat's signature and SpeechBrain's own ECAPA."""

import numpy as np
import pytest
import torch

from floorcast.errors import FloorcastError
from floorcast.runtime.published import MODEL_FILE
from floorcast.voice.encoder import SpeakerEncoder, kaldi_fbank
from floorcast.voice.firered import FireRedVoice
from tests.support.published import LoudnessVad, write_pvad

ANA, BEN = np.eye(192, dtype=np.float32)[[0, 0]] * np.float32([[1], [-1]])
LOUD, QUIET = np.full((30, 160), 0.1, np.float32), np.zeros((30, 160), np.float32)
# Two hops through the buffers, then the makers' smoothing.
RISE = 1 - 0.8 ** np.maximum(np.arange(30) - 1, 0)


@pytest.fixture
def firered(makers_files):
    return FireRedVoice(makers_files / "pvad.onnx", encoder=None)


def test_each_stream_has_its_own_buffers_and_embedding(firered):
    states = [firered.new_state() for _ in range(4)]
    hops, voices = np.stack([LOUD, LOUD, LOUD, QUIET]), [None, ANA, BEN, ANA]
    parts = [firered.step(states, part, voices) for part in np.split(hops, [1, 8], axis=1)]
    speech, target = np.concatenate(parts, axis=2)
    np.testing.assert_allclose(speech, [RISE, RISE, RISE, 0 * RISE], atol=1e-6)
    np.testing.assert_allclose(target, [RISE, RISE, 0 * RISE, 0 * RISE], atol=1e-6)


def test_enrolling_in_mid_speech_loses_none_of_it(firered):
    state = firered.new_state()
    firered.step([state], LOUD[None], [None])
    _, target = firered.step([state], LOUD[None], [ANA])
    assert target.min() > 0.99


class Swapped(LoudnessVad):
    def forward(self, *inputs):
        raw, p, mel, gru = super().forward(*inputs)
        return raw, p, gru, mel


class Stateless(LoudnessVad):
    def forward(self, audio, voice, mel):
        return super().forward(audio, voice, mel, torch.zeros(2, 1, 256))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"spkemb": (1, 256)}, r"spkemb is .*\[1, 256\], not .*\[1, 192\]"),
        ({"module": Stateless(), "gru_buffer": None}, "inputs are .*mel_buffer, not .*gru_buffer"),
        ({"module": Swapped()}, "outputs 2 and 3"),
    ],
)
def test_another_signature_is_named(tmp_path, change, named):
    with pytest.raises(FloorcastError, match=named):
        FireRedVoice(write_pvad(tmp_path / "pvad.onnx", **change), encoder=None)


@pytest.mark.oracle
def test_the_embedding_is_speechbrains(converted, makers_files, golden):
    from speechbrain.inference.speaker import EncoderClassifier

    theirs = EncoderClassifier.from_hparams(str(makers_files / "spkrec-ecapa-voxceleb"))
    ours = SpeakerEncoder(converted("ecapa") / MODEL_FILE)
    embeddings = []
    for samples in (golden["audio"][:4801], golden["audio"][16000:96000]):
        expected = theirs.encode_batch(torch.from_numpy(samples))[0, 0]
        embeddings.append(ours.embed(samples))
        np.testing.assert_allclose(embeddings[-1], expected / expected.norm(), atol=1e-4)
    assert np.abs(embeddings[0] - embeddings[1]).max() > 1e-2


@pytest.mark.oracle
def test_the_filterbank_is_kaldis(golden):
    from torchaudio.compliance.kaldi import fbank

    samples = golden["audio"][:16000]
    expected = fbank(torch.from_numpy(samples * 32768)[None], num_mel_bins=80)
    np.testing.assert_allclose(kaldi_fbank(samples), expected - expected.mean(0), atol=2e-3)


def test_a_graph_that_is_no_speaker_encoder_is_refused(makers_files, tmp_path):
    with pytest.raises(FloorcastError, match=r"no speaker encoder.*input_audio"):
        SpeakerEncoder(makers_files / "pvad.onnx")
    (tmp_path / "text.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(FloorcastError, match=r"cannot load .*text\.onnx"):
        SpeakerEncoder(tmp_path / "text.onnx")
