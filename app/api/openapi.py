"""Adds to the OpenAPI document what the guard does outside FastAPI's sight."""

from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from app.api.guard import rule_for
from app.api.problems import Problem
from app.services.access.principals import roles_for


def describe_guard(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema:
            return app.openapi_schema
        document = generate()
        problem = TypeAdapter(Problem).json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in document["paths"].items():
            for method, operation in operations.items() if path.startswith("/v1") else ():
                roles = ", ".join(roles_for(rule_for(method.upper(), path).action))
                operation["security"] = [{"token": []}]
                operation["description"] = f"{operation.get('description', '')}\n\nRoles: {roles}.".strip()
        return document

    app.openapi = openapi  # type: ignore[method-assign]
