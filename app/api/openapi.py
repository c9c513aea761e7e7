"""Adds to the OpenAPI document what admission does outside FastAPI's sight."""

import re
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.api.problems import Problem


def describe_admission(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        document = generate()
        problem = TypeAdapter(Problem).json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        for name, schema in document["components"]["schemas"].items():
            schema["title"] = re.sub(
                r"[\W_]", "", name
            )  # generators name classes by it, and every list's would be Page
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for operation in operations.values() if path.startswith("/v1") else ():
                operation["security"] = [{"token": []}]
        return document

    app.openapi = openapi  # type: ignore[method-assign]
