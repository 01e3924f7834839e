import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from floorcast.asd.bundled import BundledDetector
from floorcast.errors import FloorcastError
from floorcast_lab.checkpoints import resumable_steps
from floorcast_lab.faces.alignment import sound_lags
from floorcast_lab.faces.batches import Studio
from floorcast_lab.faces.corpus import Corpus
from floorcast_lab.faces.dubbing import describe, dub
from floorcast_lab.faces.footage import find_people
from floorcast_lab.faces.network import SpeakerNetwork
from floorcast_lab.faces.train import main
from floorcast_lab.faces.training import Recipe, train


@pytest.fixture(scope="module")
def videos(shared, tmp_path_factory):
    """A user's folder: a folder of unlabelled clips for each person."""
    folder = tmp_path_factory.mktemp("videos")
    for person, clips in find_people(shared / "data/av").items():
        if person in ("grid-s1", "grid-s2", "grid-s30"):
            (folder / person).mkdir()
            for clip in clips[:4]:
                shutil.copy(clip.path, folder / person)
    return folder


@pytest.fixture(scope="module")
def run(videos, shared, tmp_path_factory):
    out, speech = tmp_path_factory.mktemp("run"), tmp_path_factory.mktemp("speech")
    shutil.copy(shared / "data/speech/train/ls103.ogg", speech)
    noise = shared / "data/noise/train/helicopter.ogg"
    sources = ["--videos", videos, "--speech", speech, "--noise", noise]
    main([*map(str, sources), "--out", str(out), "--looks", "2", "--pack-only"])
    return out


@pytest.fixture(scope="module")
def corpus(run):
    return Corpus.load(run / "corpus.npz")


def test_a_users_folder_is_labelled_and_packed(corpus):
    assert corpus.looks[:, 0].tolist() == [0, 0, 1, 1, 2, 2]
    assert (len(corpus.voices), len(corpus.noises)) == (4, 1)
    assert 0.35 < corpus.speech[: corpus.voices[2, 1]].mean() < 0.75


def test_a_manifest_gives_only_its_training_split(shared):
    rows = json.loads((shared / "data/av/manifest.json").read_text())
    found = [clip.path for clips in find_people(shared / "data/av").values() for clip in clips]
    assert len(found) == sum(row["split"] == "train" for row in rows)
    assert not any("eval-only" in path.parts for path in found)


def test_packed_data_trains_without_pyav_or_livekit(run):
    code = (
        "import sys; sys.modules.update(av=None, livekit=None);"
        "from floorcast_lab.faces.train import main; main(sys.argv[1:])"
    )
    options = ["--out", run, "--steps", "2", "--c3asd"]
    printed = subprocess.check_output([sys.executable, "-c", code, *options], text=True)
    assert "within-modality" in printed and "nan" not in printed
    assert BundledDetector(run / "asd.onnx").name == "asd.onnx"


def test_a_stopped_run_resumes_to_the_same_weights(corpus, tmp_path, monkeypatch):
    recipe, studio = Recipe(steps=3, mixer="roster"), Studio(corpus)
    unbroken = train(recipe, studio, tmp_path / "unbroken")
    batch, calls = studio.batch, []

    def stop_once(rng):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return batch(rng)

    monkeypatch.setattr(studio, "batch", stop_once)
    monkeypatch.setattr("floorcast_lab.checkpoints.resumable_steps.__defaults__", (0.0,))
    with pytest.raises(KeyboardInterrupt):
        train(recipe, studio, tmp_path)
    resumed = train(recipe, studio, tmp_path)
    assert len(calls) == 4
    assert all(map(torch.equal, resumed.parameters(), unbroken.parameters()))


def test_a_checkpoint_of_the_narrower_network_can_be_continued(corpus, tmp_path):
    narrow, earlier = SpeakerNetwork(width=48), tmp_path / "earlier.pt"
    list(resumable_steps(earlier, 1, {"network": narrow}))
    continued = train(Recipe(steps=1, start_from=earlier), Studio(corpus), tmp_path)
    torch.testing.assert_close(continued.own_head.weight, narrow.own_head.weight, atol=0.01, rtol=0)
    assert not torch.equal(continued.own_head.weight, narrow.own_head.weight)


@pytest.mark.parametrize("samples", [False, True])
def test_scenes_hold_speakers_hard_negatives_and_unseen_voices(corpus, samples):
    studio = Studio(corpus, samples)
    batch = studio.batch(np.random.default_rng(1))
    seen = batch.audible.unflatten(0, (-1, batch.faces)).any(1)
    assert batch.audio.isfinite().all() and batch.motion.isfinite().all()
    assert not (seen & ~batch.speech).any() and (batch.speech & ~seen).any()
    assert batch.talking[batch.speaking].float().mean() > 0.8
    assert (batch.talking & ~batch.speaking).float().mean() > 0.05


def described(corpus, person):
    start, end = corpus.voices[person]
    return describe(corpus.sound[start:end].ravel() / np.float32(32768), corpus.speech[start:end])


def test_dubbing_finds_spliced_speech_in_the_footage(corpus):
    footage, frames = described(corpus, 0), np.r_[100:130, 20:45]
    assert np.mean(dub(footage[frames], footage) == frames) > 0.95


def test_footage_that_is_out_of_sync_is_found(corpus):
    sounds = [described(corpus, person) for person in range(3)]
    motions = [corpus.motion[first:][: len(sounds[person])] for person, first in corpus.looks[::2]]
    assert sound_lags(motions, sounds) == [0, 0, 0]
    sounds[2] = np.roll(sounds[2], 4, axis=0)
    assert sound_lags(motions, sounds)[2] == 4


def test_bad_data_is_refused_with_its_cause(run, videos, tmp_path):
    with pytest.raises(FloorcastError, match="--videos must"):
        main(["--out", str(tmp_path)])
    with pytest.raises(FloorcastError, match="no training videos"):
        main(["--out", str(tmp_path), "--videos", str(tmp_path)])
    with pytest.raises(FloorcastError, match=r"needs two people.*found 1"):
        shutil.copy(next(videos.rglob("*.mp4")), tmp_path)
        main(["--out", str(tmp_path), "--videos", str(tmp_path), "--looks", "1"])
    with pytest.raises(FloorcastError, match="holds a run on other data"):
        main(["--out", str(run), "--videos", str(tmp_path)])
