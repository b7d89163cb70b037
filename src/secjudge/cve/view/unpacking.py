"""A tool's output is often JSON around text. A reader wants the text, with its lines restored."""

import json

from secjudge.cve.facts.readers.shell.output import json_object

Parts = list[tuple[str, str | None]]


def unpack(output: str) -> tuple[Parts, list[str]]:
    """Its parts, or none if it has no known shape, and remarks such as an exit code."""
    return _fields(output) or (search_results(output), [])


def _fields(output: str) -> tuple[Parts, list[str]] | None:
    """A JSON object's texts, and its other fields as remarks. None for any other shape."""
    fields = json_object(output)
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    remarks = [
        f"{name.replace('_', ' ')} {json.dumps(value)}"
        for name, value in fields.items()
        if name not in texts
    ]
    if not texts or any(len(remark) > 80 for remark in remarks):
        return None
    return [(name if len(texts) > 1 else "", text) for name, text in texts.items()], remarks


def search_results(output: str) -> Parts:
    """The sources and code in JSON lists of `{source, content}`, and any text between the lists.

    Empty when the output has another shape, so nothing that the tool said is ever left out.
    """
    results: Parts = []
    decoder, position = json.JSONDecoder(), 0
    while (start := output.find("[", position)) >= 0:
        results.append((output[position:start].strip(), None))
        try:
            hits, position = decoder.raw_decode(output, start)
        except (ValueError, RecursionError):
            return []
        for hit in hits:
            is_hit = isinstance(hit, dict) and hit.keys() == {"source", "content"}
            if not is_hit or not all(isinstance(value, str) for value in hit.values()):
                return []
            results.append((hit["source"], hit["content"]))
        results += [] if hits else [("[]", None)]
    if all(content is None for _, content in results):
        return []
    results.append((output[position:].strip(), None))
    return [result for result in results if result != ("", None)]
