"""The parts of the OpenAPI document that FastAPI cannot work out."""

from typing import Any

from fastapi import FastAPI

from heatlink.schemas.common import Problem

EXAMPLES = {
    "DatasetPatch": {"kinds": {"view": {"weight": 0.2, "relist": True}}},
    "Batch": {"users": ["user-1", "user-2"], "limit": 5},
    "LinkDeletion": {"links": [{"user": "user-1", "item": "item-1"}]},
    "Merge": {"into": "user-2"},
    "TokenRequest": {"user": "user-1"},
    "NewPlacement": {
        "options": {"limit": 8},
        "variants": {"b": {"share": 0.5, "options": {"lambda": 0.8}}},
    },
    "Preview": {"options": {"limit": 8}, "user": "user-1"},
    "EvaluationOptions": {"candidates": [{}, {"lambda": 0.84}, {"algorithm": "popular"}]},
    "TuningOptions": {"time_limit": 10},
    "ExportOptions": {"limit": 5},
    "FactorizationOptions": {"time_limit": 5},
}


def complete_the_document(app: FastAPI) -> None:
    """Add what the gateway does, which FastAPI cannot see."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        components = document["components"]
        components["schemas"]["Problem"] = Problem.model_json_schema()
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        _give_examples(components["schemas"])
        for operations in document["paths"].values():
            for operation in operations.values():
                for parameter in operation.get("parameters", ()):
                    if examples := parameter["schema"].get("examples"):
                        parameter["example"] = examples[0]  # where /docs looks for one
                if "401" in operation["responses"]:
                    operation["security"] = [{"key": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _give_examples(schemas: dict[str, Any]) -> None:
    """Without these, /docs fills in every optional field, with values that do not agree."""
    for name, schema in schemas.items():
        if name.endswith("Form"):
            for option, field in schema["properties"].items():
                if option != "file" and "default" not in field:
                    field["example"] = ""
        elif name in EXAMPLES:
            schema["examples"] = [EXAMPLES[name]]
