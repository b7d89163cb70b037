"""Write the JSON Schemas in docs/schemas from the types that secjudge reads and writes."""

import ast
import inspect
import itertools
import json
from pathlib import Path
from typing import Any

import msgspec

from secjudge.cve import model

FOLDER = Path(__file__).parents[1] / "docs" / "schemas"


def schemas() -> dict[str, dict[str, Any]]:
    written = _schema(model.Analysis, "What `secjudge parse` writes and --jobs-file reads")
    # The reader is stricter than the types: it names unknown keys and wants the questions.
    for definition in written["$defs"].values():
        definition["additionalProperties"] = False
    written["$defs"]["Analysis"]["required"].append("questions")
    for key in ("tool_calls", "calls_recorded"):  # Each follows from whether calls are listed.
        del written["$defs"]["Question"]["properties"][key]["default"]
    graded = _schema(model.JobResult, "What `secjudge grade` writes in the local format")
    return {"analysis": written, "results": graded}


def _schema(shape: Any, title: str) -> dict[str, Any]:
    schema = msgspec.json.schema(list[shape])
    for name, field, text in _field_docs():
        if name in schema["$defs"]:
            schema["$defs"][name]["properties"][field]["description"] = text
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **schema}


def _field_docs() -> list[tuple[str, str, str]]:
    """The strings under fields, which Python does not keep at run time."""
    return [
        (node.name, ast.unparse(field.target), inspect.cleandoc(ast.literal_eval(doc.value)))
        for node in ast.parse(inspect.getsource(model)).body
        if isinstance(node, ast.ClassDef)
        for field, doc in itertools.pairwise(node.body)
        if isinstance(field, ast.AnnAssign) and isinstance(doc, ast.Expr)
    ]


if __name__ == "__main__":
    for name, schema in schemas().items():
        (FOLDER / f"{name}.json").write_text(json.dumps(schema, indent=2) + "\n")
