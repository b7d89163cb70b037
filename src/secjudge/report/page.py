"""The HTML report: one file that loads nothing and runs only its own script."""

import base64
import hashlib
from collections.abc import Iterator
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from secjudge.core.output import count_of, shorten, to_json, visible
from secjudge.core.redaction import mask_known
from secjudge.cve.overview import verdicts_agree
from secjudge.report.views import View, figure


def page(*views: View) -> Iterator[str]:
    """All text is written into the markup, escaped. The page embeds no data for a script."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "count_of": count_of,
        "shorten": shorten,
        "figure": figure,
        "json": to_json,
    }
    templates.tests["agreeing"] = verdicts_agree
    style, script = _asset("report.css"), _asset("report.js")
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return templates.get_template("page.html").generate(
        views=views,
        policy=Markup(policy),  # noqa: S704
        style=Markup(style),  # noqa: S704
        script=Markup(script),  # noqa: S704
    )


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(mask_known(value))
    return "" if value is None else value


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
