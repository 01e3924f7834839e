import pytest
from hypothesis import given
from hypothesis import strategies as st
from livekit.plugins.floorcast.publishing import MAX_PACKET_BYTES, Publisher, packets

from floorcast.floor.events import EVENTS, FaceState, ParticipantState, State
from floorcast.limits import MAX_FACES, MAX_PARTICIPANTS
from tests.support.rooms import until

FACE = FaceState(face=12345, box=(0.1234, 0.1234, 0.1234, 0.1234), p=0.123, since=1799000000.123)


def state_of(people, seq=7):
    participants = [
        ParticipantState(
            participant=name,
            p=0.5,
            since=None,
            muted=False,
            enrolled=None,
            aspect=1.778,
            faces=(FACE,) * faces,
        )
        for name, faces in people
    ]
    return State(seq=seq, time=1.0, participants=participants, focus=None, models={"a": "b"})


def assert_whole(parts, state):
    numbers = [(part.seq, part.part, part.parts) for part in parts]
    assert numbers == [(state.seq, number + 1, len(parts)) for number in range(len(parts))]
    assert sum((part.participants for part in parts), ()) == state.participants


@given(st.lists(st.tuples(st.text(max_size=256), st.integers(0, MAX_FACES)), max_size=60))
def test_any_state_fits_in_packets_and_loses_nobody(people):
    state = state_of(people)
    sent = packets(state)
    assert max(map(len, sent)) <= MAX_PACKET_BYTES
    assert_whole([EVENTS.validate_json(packet) for packet in sent], state)


@pytest.mark.room
async def test_the_largest_room_reaches_a_client(call):
    viewer = await call.viewer()
    state = state_of((f"participant-é-{number}", 1) for number in range(MAX_PARTICIPANTS))
    Publisher(await call.connect("floorcast", agent=True)).send(state)
    await until(lambda: viewer.events and viewer.events[-1].part == viewer.events[-1].parts)
    assert len(viewer.events) > 10
    assert_whole(viewer.events, state)


@pytest.mark.room
async def test_a_backlog_drops_the_oldest_and_counts_them(call):
    viewer = await call.viewer()
    publisher = Publisher(await call.connect("floorcast", agent=True))
    for seq in range(1, 1011):
        publisher.send(state_of([], seq))
    await until(lambda: len(viewer.events) == 1000)
    assert (publisher.dropped, viewer.events[0].seq) == (10, 11)
    viewer.assert_in_order()
