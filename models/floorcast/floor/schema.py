"""`python -m floorcast.floor.schema` prints the JSON Schema of the events."""

import json

from pydantic.json_schema import GenerateJsonSchema

from floorcast.floor.events import EVENTS


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        """Code generators would make a named type of every field."""
        return False


def events_schema() -> str:
    schema = EVENTS.json_schema(mode="serialization", schema_generator=_Generator)
    heading = {"$schema": _Generator.schema_dialect, "title": "FloorcastEvent"}
    return json.dumps(heading | schema, indent=2)


if __name__ == "__main__":
    print(events_schema())
