import numpy as np
import pytest
from livekit.plugins.floorcast.clock import AudioClock


def stamps(arrivals):
    clock = AudioClock()
    return np.array([clock.stamp(640, arrival) for arrival in arrivals])


STEADY = 100 + 0.04 * np.arange(1, 201)


def test_jitter_does_not_reach_the_times():
    late = np.random.default_rng(0).uniform(0, 0.03, len(STEADY))
    late[0] = 0
    assert stamps(STEADY + late) == pytest.approx(STEADY - 0.04)


@pytest.mark.parametrize("stall", [0.3, 2.0])
def test_a_burst_after_a_stall_leaves_no_offset(stall):
    arrivals = np.where(STEADY > 102, np.maximum(STEADY, 102 + stall), STEADY)
    assert stamps(arrivals)[-50:] == pytest.approx(STEADY[-50:] - 0.04)


@pytest.mark.parametrize("lost", [0.2, 3.0])
def test_lost_audio_leaves_no_lag(lost):
    arrivals = np.where(STEADY > 102, STEADY + lost, STEADY)
    assert stamps(arrivals)[-50:] == pytest.approx(arrivals[-50:] - 0.04)
