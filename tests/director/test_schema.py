from pathlib import Path

from floorcast.floor.schema import events_schema

PUBLISHED = Path(__file__).parents[2] / "docs" / "events.schema.json"


def test_the_published_schema_is_current():
    assert PUBLISHED.read_text() == events_schema() + "\n", (
        "run: python -m floorcast.floor.schema > docs/events.schema.json"
    )
