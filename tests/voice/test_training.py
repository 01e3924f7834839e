import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from floorcast.errors import FloorcastError
from floorcast.voice.bundled import SETTLING_BLOCKS, BundledVoice
from floorcast.voice.mel import LogMel
from floorcast.voice.stage import Profile, VoiceStage
from floorcast_lab.checkpoints import read_checkpoint, restore
from floorcast_lab.voice import train
from floorcast_lab.voice.corpus import Corpus, split_speakers
from floorcast_lab.voice.features import BlockMel, log_mel
from floorcast_lab.voice.fitting import fit
from floorcast_lab.voice.matcher import Matcher
from floorcast_lab.voice.old_checkpoint import read_old_checkpoint
from floorcast_lab.voice.silero import load_silero
from floorcast_lab.voice.sources import find_speakers
from floorcast_lab.voice.train_encoder import train_encoder
from floorcast_lab.voice.train_matcher import Heard, hear, match
from floorcast_lab.voice.train_speech import PlainVad, held

STEPS = ["--encoder-steps", "3", "--speech-steps", "3", "--matcher-steps", "3"]


@pytest.fixture(scope="module")
def run(shared, tmp_path_factory):
    """A few steps on a user's own folders."""
    torch.set_num_threads(1)
    folder = tmp_path_factory.mktemp("training")
    for file in sorted((shared / "data/speech/train").glob("ls*.ogg"))[:6]:
        (folder / "voices" / file.stem).mkdir(parents=True)
        shutil.copy(file, folder / "voices" / file.stem)
    data = ["--speech", folder / "voices", "--noise", shared / "data/noise/train/rain.ogg"]
    train.main(list(map(str, ["--out", folder / "run", *data, *STEPS])))
    return folder / "run"


@torch.no_grad()
def test_onnx_streaming_equals_torch_on_the_whole(run, user, stranger):
    corpus = Corpus.load(run / "corpus")
    encoder = train_encoder(
        corpus, split_speakers(corpus)[0], run / "encoder.pt", 3, torch.device("cpu")
    )
    vad, matcher = PlainVad(load_silero()), Matcher()
    restore(run / "speech.pt", {"network": vad})
    restore(run / "matcher-3-3.pt", {"network": matcher})
    samples = np.concatenate([stranger.say(1.5, 1), user.say(1.5), np.zeros(16000, np.float32)])
    settled = np.pad(samples, (SETTLING_BLOCKS * 800, 0))[None]
    speech = vad.whole(torch.from_numpy(settled), log_mel(settled))[0, SETTLING_BLOCKS * 5 :]
    heard = Heard(*(x[:, SETTLING_BLOCKS:] for x in hear(torch.from_numpy(settled), vad, encoder)))
    # Training runs the encoder in bfloat16 where it can.
    heard = heard._replace(evidence=encoder.whole(log_mel(samples[None])))
    target = F.normalize(encoder.whole(log_mel(user.say(4)[None])).sum(1))
    logits, _ = match(matcher, heard, target, torch.zeros(1, matcher.state_size + 1))
    belief = held(logits[..., None]).sigmoid().flatten()

    stage = VoiceStage(BundledVoice(run))
    embedding = stage.model.embed(user.say(4))
    stream = stage.new_stream(Profile(embedding))
    scores = stage.process({stream: samples})[stream]
    np.testing.assert_allclose(embedding, target[0], atol=1e-4)
    np.testing.assert_allclose(scores.speech, speech, atol=1e-4)
    np.testing.assert_allclose(scores.target, speech * belief, atol=1e-4)


def test_the_three_mel_front_ends_agree(user):
    samples = np.concatenate([np.zeros(1600, np.float32), user.say(0.5)])
    core = LogMel()
    padded = torch.from_numpy(np.pad(samples, (core.history, 0)))[None]
    np.testing.assert_allclose(log_mel(samples[None])[0], core.whole(samples), atol=2e-3)
    np.testing.assert_allclose(BlockMel()(padded)[0], core.whole(samples), atol=2e-3)


def test_a_packed_run_continues_without_pyav_or_livekit(run, tmp_path):
    shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("*.onnx"))
    script = (
        "import sys; sys.modules.update(av=None, livekit=None);"
        "from floorcast_lab.__main__ import main; main(sys.argv[1:])"
    )
    arguments = ["train", "voice", "--out", tmp_path / "run", *STEPS, "--speech-steps", "4"]
    done = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "speech 4/4" in done.stdout
    assert "encoder 3/3" not in done.stdout
    assert "3/3: match" in done.stdout, "the old matcher does not fit the new network"
    assert BundledVoice(tmp_path / "run").name == "run"


def test_an_encoder_begun_with_three_speeds_goes_on(run, tmp_path, monkeypatch):
    corpus, checkpoint = Corpus.load(run / "corpus"), tmp_path / "encoder.pt"
    speakers, cpu = split_speakers(corpus)[0], torch.device("cpu")
    with monkeypatch.context() as earlier:
        earlier.setattr("floorcast_lab.voice.train_encoder._SOURCE_HOPS", (160, 144, 176))
        train_encoder(corpus, speakers, checkpoint, 1, cpu)
    train_encoder(corpus, speakers, checkpoint, 2, cpu)
    saved = read_checkpoint(checkpoint)
    assert (saved["done"], len(saved["parts"]["network"]["centres"])) == (2, 3 * len(speakers))


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def trained(name, stop_at=None):
        torch.manual_seed(0)
        network = torch.nn.Linear(4, 16)

        def losses(rng, done):
            if done == stop_at:
                raise KeyboardInterrupt
            return {"size": network(torch.tensor(rng.normal(size=4)).float()).square().mean()}

        fit(network, losses, tmp_path / name, 10, rate=0.1, decay=0.1)
        return network.weight

    monkeypatch.setattr("floorcast_lab.checkpoints.resumable_steps.__defaults__", (0.0,))
    with pytest.raises(KeyboardInterrupt):
        trained("broken.pt", stop_at=0.5)
    assert torch.equal(trained("broken.pt", stop_at=0.1), trained("unbroken.pt"))


def test_bad_training_data_is_named(run, tmp_path, shared):
    with pytest.raises(FloorcastError, match="give --speech"):
        train.main(["--out", str(tmp_path)])
    with pytest.raises(FloorcastError, match="no audio files"):
        train.main(["--out", str(tmp_path), "--speech", str(tmp_path)])
    with pytest.raises(FloorcastError, match="needs 4 speakers"):
        train.main(
            ["--out", str(tmp_path), "--speech", str(shared / "data/speech/train/ls103.ogg")]
        )
    with pytest.raises(FloorcastError, match="packed from other audio"):
        train.main(["--out", str(run), "--speech", str(tmp_path)])


def test_corpus_layouts_name_their_speakers(tmp_path):
    names = ["cv/de/clips/1.mp3", "cv/de/clips/2.mp3", "own/ana/day 1/a.WAV", "own/ana/b.flac"]
    for name in [*names, "words/up/0a1b2c3d_nohash_0.wav", "words/go/0a1b2c3d_nohash_0.wav"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    rows = ["client_id\tpath\tsentence", 'ana\t1.mp3\t"Hm', "ana\t2.mp3\tja", "bo\tabsent.mp3\tja"]
    (tmp_path / "cv/de/validated.tsv").write_text("\n".join(rows))
    lines = [json.dumps({"speaker": "ana", "file": name}) for name in names[2:]]
    (tmp_path / "list.jsonl").write_text("\n".join(lines) + "\n\n")
    for source in ("cv", "own", "words", "list.jsonl"):
        assert [len(found) for found in find_speakers(tmp_path / source).values()] == [2]


def test_an_old_checkpoint_is_read_without_running_it(tmp_path):
    path, weights = tmp_path / "old.pt", torch.nn.LSTM(3, 4).state_dict()
    torch.save({"step": 1, "model": weights}, path, _use_new_zipfile_serialization=False)
    torch.testing.assert_close(read_old_checkpoint(path, "model"), dict(weights))
    path.write_bytes(pickle.dumps(print))
    with pytest.raises(FloorcastError, match="not allowed"):
        read_old_checkpoint(path, "model")
