"""A schema as the text of its file."""

import json
from typing import Any

from gpuacs.errors import InputError, quoted, suggestion
from pipeline.schema import scenario, study

SCHEMAS = {"scenario": scenario.schema, "study": study.schema}
DRAFT = "http://json-schema.org/draft-07/schema#"  # the one that editors know best
WIDTH = 100


def laid_out(value: Any, indent: str = "") -> str:
    """JSON in which what is short stays on one line."""
    line, inner = json.dumps(value), f"{indent}  "
    if len(indent + line) <= WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        ends, parts = "[]", [laid_out(each, inner) for each in value]
    else:
        ends, parts = "{}", [f"{json.dumps(k)}: {laid_out(v, inner)}" for k, v in value.items()]
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{ends[1]}"


def text_of(kind: str) -> str:
    if kind not in SCHEMAS:
        raise InputError(f"{quoted(kind)} is not a kind of file. {suggestion(kind, SCHEMAS)}")
    return laid_out({"$schema": DRAFT} | SCHEMAS[kind]())
