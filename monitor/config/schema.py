"""The JSON Schema of the config: `python -m monitor.config.schema > config/schema.json`."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from monitor.config.root import Config


class _ForEditors(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> Any:
        # Defaults are held in milliseconds and the like, which is not how they are written.
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_ForEditors)
    models = schema["properties"]["models"]
    models["additionalProperties"] = {"anyOf": [models["additionalProperties"], {"type": "null"}]}
    # A multilabel model's is taken apart before it is validated.
    by_name = {"type": "object", "additionalProperties": {"type": "number"}}
    schema["$defs"]["ModelConfig"]["properties"]["threshold"]["anyOf"].append(by_name)
    return {"$schema": _ForEditors.schema_dialect, **schema, "title": "precision-monitor"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
