"""The HTML report: one file that loads nothing and runs only its own script."""

import base64
import hashlib
from collections.abc import Iterator

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from secjudge.core.output import count_of, shorten, to_json, visible
from secjudge.core.redaction import mask_known
from secjudge.report.view import View, figure


def page(*views: View) -> Iterator[str]:
    """All text is written into the markup, escaped. The page embeds no data for a script."""
    classes = [each for view in views for each in type(view).__mro__ if issubclass(each, View)]
    packages = dict.fromkeys(each.__module__.rpartition(".")[0] for each in classes)
    loader = ChoiceLoader([PackageLoader(package) for package in packages])
    templates = Environment(
        loader=loader,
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
    assets = dict.fromkeys(["report.css", "report.js", *(n for view in views for n in view.assets)])
    style, script = (
        "".join(loader.get_source(templates, name)[0] for name in assets if name.endswith(suffix))
        for suffix in (".css", ".js")
    )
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


def _digest(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
