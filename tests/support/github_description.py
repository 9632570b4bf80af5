"""Holding requests and replies to GitHub's published description of its API."""

import json
import re
from functools import cache
from pathlib import Path

import graphql
import jsonschema

from support.world import need

_FILE = Path(__file__).parents[2] / ".tools/github-description/api.github.com.json"
_EMPTY = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def _description():
    need(_FILE.exists(), "GitHub's description (`sh .ci/install-github-description`)")
    return json.loads(_FILE.read_bytes())


@cache
def _graph():
    path = _FILE.with_name("schema.graphql")
    need(path.exists(), "GitHub's schema (`sh .ci/install-github-description`)")
    return graphql.build_schema(path.read_text("utf-8"), assume_valid=True)


@cache
def _query(text):
    parsed = graphql.parse(text)
    assert graphql.validate(_graph(), parsed) == []
    return parsed


def answer_query(request, root):
    """GraphQL's reply, from nested dicts and functions. The query and the reply fit the schema."""
    result = graphql.execute_sync(
        _graph(), _query(request["query"]), root, variable_values=request["variables"]
    )
    assert not result.errors, result.errors
    return {"data": result.data}


def _resolved(node):
    while "$ref" in node:
        found = _description()
        for key in node["$ref"].split("/")[1:]:
            found = found[key]
        node = found
    return node


def _as_json_schema(node):
    """OpenAPI 3.0 has `nullable` in place of the type null."""
    if isinstance(node, list):
        return list(map(_as_json_schema, node))
    if not isinstance(node, dict):
        return node
    node = _resolved(node) if isinstance(node.get("$ref"), str) else node
    schema = {key: _as_json_schema(it) for key, it in node.items() if key != "example"}
    return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") is True else schema


def _completed(schema, facts, where):
    """The facts, with an empty value for each required key that they lack. None may be unknown."""
    schema = _resolved(schema)
    if facts is None:
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _completed(choices[0], facts, where)
    for part in schema.get("allOf", ()):
        schema = {
            **schema,
            "properties": schema.get("properties", {}) | _resolved(part)["properties"],
            "required": [*schema.get("required", ()), *_resolved(part).get("required", ())],
        }
    if isinstance(facts, list):
        return [_completed(schema["items"], it, where) for it in facts]
    if not isinstance(facts, dict) or "properties" not in schema:
        return facts
    known = schema["properties"]
    assert facts.keys() <= known.keys(), f"{where} has no key {facts.keys() - known.keys()}"
    filled = {key: _empty(known[key]) for key in schema.get("required", ()) if key not in facts}
    return {key: _completed(known[key], it, where) for key, it in (filled | facts).items()}


def _empty(schema):
    schema = _resolved(schema)
    if schema.get("nullable"):
        return None
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return _empty(choices[0])
    return schema["enum"][0] if "enum" in schema else _EMPTY.get(schema.get("type"), {})


@cache
def _validator(template, method, status):
    return jsonschema.Draft4Validator(_as_json_schema(Operation(template, method).schema(status)))


class Operation:
    def __init__(self, template, method):
        self._key = template, method
        self._text = _description()["paths"][template][method.lower()]

    def schema(self, status):
        """Of the reply with this status, or with None of the request."""
        part = self._text["requestBody"] if status is None else self._text["responses"][str(status)]
        return _resolved(part).get("content", {}).get("application/json", {}).get("schema", {})

    def check_request(self, query, body):
        parameters = {
            it["name"]: it["schema"] for it in map(_resolved, self._text.get("parameters", ()))
        }
        for name, value in query.items():
            jsonschema.validate(
                int(value) if re.fullmatch(r"\d+", value) else value, _resolved(parameters[name])
            )
        if body is not None:
            _validator(*self._key, None).validate(body)
            _completed(self.schema(None), body, self._key)

    def reply(self, status, facts):
        """The whole body for these facts."""
        body = _completed(self.schema(status), facts, self._key)
        _validator(*self._key, status).validate(body)
        return body
