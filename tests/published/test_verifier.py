import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.models import ModelOptions, load_voice
from floorcast.scores import VoiceScores
from floorcast.voice.verifier import SpeakerVerifier
from floorcast_lab.voice.evaluate import evaluate
from floorcast_lab.voice.trials import read_trials
from tests.support.published import camplusplus

ANA, BEN, NOBODY = 1.0, -1.0, 0.0
ENROLLED = np.float32([1, 0])


class SignEncoder:
    """Ana's samples are positive and Ben's negative."""

    calls = 0

    def embed(self, samples):
        self.calls += 1
        return np.float32([0.6 * np.mean(samples > 0), 0])


def rescale(turns, belief, cuts=()):
    """`belief` is what the small model makes of every speaker."""
    who = np.float32([speaker for speaker, hops in turns for _ in range(hops)])
    encoder = SignEncoder()
    verifier = SpeakerVerifier(encoder)
    state, encoder.calls, targets = verifier.new_state(), 0, []
    for part in np.split(who, sorted(cuts)):
        scores = VoiceScores(np.abs(part), np.abs(part) * np.float32(belief), part)
        targets.append(verifier.rescale(state, part.repeat(160), scores, ENROLLED))
    return np.concatenate(targets), encoder.calls


def test_the_encoder_runs_only_during_speech():
    assert rescale([(NOBODY, 500)], 0.5)[1] == 0
    assert rescale([(NOBODY, 200), (ANA, 100), (NOBODY, 200)], 0.5)[1] == 5


@pytest.mark.parametrize(("speaker", "belief"), [(ANA, 0.1), (BEN, 0.75)])
def test_the_small_model_decides_first_and_is_then_overturned(speaker, belief):
    target, _ = rescale([(speaker, 100)], belief)
    np.testing.assert_allclose(target[:19], belief)
    assert ((target[60:] > 0.5) == (speaker == ANA)).all()


def test_a_verdict_does_not_outlast_a_pause():
    target, _ = rescale([(BEN, 100), (NOBODY, 25), (ANA, 10)], 0.75)
    assert target[99] < 0.5
    np.testing.assert_allclose(target[-10:], 0.75)


@given(
    st.lists(st.tuples(st.sampled_from([ANA, BEN, NOBODY]), st.integers(1, 80)), min_size=1),
    st.lists(st.integers(0, 300), max_size=6),
)
def test_chunking_does_not_matter(turns, cuts):
    np.testing.assert_array_equal(rescale(turns, 0.6, cuts)[0], rescale(turns, 0.6)[0])


def test_a_real_encoder_keeps_the_voice_in_another_room(shared, pytestconfig):
    encoder = camplusplus(pytestconfig.cache.mkdir("camplusplus"))
    labels = sorted((shared / "data/pvad-rooms").glob("*.json"))
    trials = [trial for path in labels for trial in read_trials(path, None)]
    alone, verified = (
        evaluate(load_voice(ModelOptions(verifier=verifier)), trials)["ap"].value
        for verifier in (None, str(encoder))
    )
    assert verified >= 0.93
    assert verified > alone
