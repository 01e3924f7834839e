"""The gate's decisions, on made-up scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floorcast.errors import FloorcastError
from floorcast.floor.gate import Gate, GateOptions
from floorcast.scores import VoiceScores
from floorcast_lab.turn_metrics import Gated, measure_scene, pool, run_gate

QUIET, USER, OTHER = (0.02, 0.5), (1, 0.97), (1, 0.02)

probability = st.floats(0, 1, width=32)
stretches = st.lists(
    st.tuples(st.tuples(probability, probability), st.integers(1, 120)), max_size=12
)
options = st.builds(
    GateOptions,
    threshold=st.floats(0.05, 0.95),
    max_hold=st.floats(0, 2),
)


def scores_of(stretches):
    """Each stretch is ((speech, the user's share of it), hops)."""
    rows = np.array([row for row, hops in stretches for _ in range(hops)], np.float32).reshape(
        -1, 2
    )
    return VoiceScores(rows[:, 0], rows[:, 0] * rows[:, 1], np.zeros(len(rows), np.float32))


def gate(*stretches):
    return run_gate(scores_of(stretches), chunk=1)


@given(stretches.filter(bool), options, st.integers(2, 300))
def test_each_hop_gets_one_verdict_in_time_whatever_the_chunks(stretches, options, chunk):
    scores = scores_of(stretches)
    by_hop = run_gate(scores, options, chunk=1)
    assert len(by_hop.passed) == len(scores)
    assert by_hop.held.max() <= options.max_hold + 0.011
    assert np.array_equal(run_gate(scores, options, chunk).passed, by_hop.passed)


@given(stretches, st.sampled_from([None, 0.9]))
def test_with_no_known_voice_everything_passes_at_once(stretches, face):
    scores = scores_of(stretches)
    assert Gate(GateOptions()).update(scores, known_voice=False, face=face) == [True] * len(scores)


def test_the_user_is_held_only_at_the_onset():
    gated = gate((QUIET, 100), (USER, 300), (QUIET, 100))
    assert gated.passed.all()
    assert 0 < gated.held[100] <= 0.2
    assert not gated.held[:100].any() and not gated.held[150:].any()


def test_a_bystander_is_zeroed_and_later_quiet_flows_again():
    gated = gate((QUIET, 100), (OTHER, 300), (QUIET, 300))
    assert not gated.passed[100:400].any()
    assert gated.passed[-100:].all() and not gated.held[-100:].any()


def test_a_user_who_is_recognised_late_loses_nothing():
    assert gate((OTHER, 200), (OTHER, 25), (USER, 200)).passed[200:].all()
    assert gate((QUIET, 50), ((1, 0.45), 90), (USER, 200)).passed.all()


def test_a_short_word_in_doubt_passes():
    assert gate((QUIET, 50), ((1, GateOptions.threshold - 0.01), 25), (QUIET, 100)).passed.all()


def test_the_users_turn_does_not_vouch_for_the_next_speaker():
    gated = gate((USER, 200), (QUIET, 30), ((1, 0.7), 10), (OTHER, 200))
    assert not gated.passed[230:].any()


def test_a_moment_of_likeness_does_not_let_a_bystander_in():
    assert not gate((OTHER, 100), (USER, 5), (OTHER, 100)).passed.any()


def test_a_wary_gate_waits_to_be_sure():
    leaning = scores_of([((1, 0.75), 60)])
    assert Gate(GateOptions()).update(leaning) == [True] * 60
    assert Gate(GateOptions()).update(leaning, wary=True) == []


def test_a_face_seen_speaking_passes_at_once_whatever_the_voice():
    assert Gate(GateOptions()).update(scores_of([(OTHER, 5)]), face=0.9) == [True] * 5


def test_a_still_mouth_counts_against_an_unknown_voice_only():
    speech = scores_of([((1, 1), 300)])
    assert not any(Gate(GateOptions()).update(speech, known_voice=False, face=0.02))
    assert Gate(GateOptions()).update(speech, face=0.02) == [True] * 300


def test_one_word_passes_even_if_the_face_is_never_seen_to_move():
    word = scores_of([((1, 1), 30), (QUIET, 50)])
    assert Gate(GateOptions()).update(word, known_voice=False, face=0.02) == [True] * 80


def test_a_face_that_is_noticed_late_loses_nothing():
    gate = Gate(GateOptions())
    verdicts = gate.update(scores_of([((1, 1), 50)]), known_voice=False, face=0.02)
    verdicts += gate.update(scores_of([((1, 1), 5)]), known_voice=False, face=0.9)
    assert verdicts == [True] * 55


@pytest.mark.parametrize("bad", [{"threshold": 1}, {"threshold": float("nan")}, {"max_hold": 60}])
def test_bad_options_are_named(bad):
    with pytest.raises(FloorcastError, match=next(iter(bad))):
        GateOptions(**bad)


def test_the_turn_measures_on_a_worked_example():
    hops = np.arange(400)
    user, others = hops < 100, hops >= 90
    passed = ((hops >= 10) & (hops < 220)) | (hops >= 381)
    held = np.where(hops == 5, 0.3, np.where(hops == 300, 0.9, 0.0))
    turns = [(0, 100, True), (90, 200, False), (200, 300, False), (300, 400, False)]
    scene = measure_scene(Gated(passed, held), user, others, turns)
    assert scene.bystander_through == [True, False]
    figures = pool([scene])
    assert (figures.zeroed, figures.through, figures.hold_p90) == (0.1, 0.5, 0.3)
