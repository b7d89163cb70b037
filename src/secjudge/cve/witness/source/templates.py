"""Go's templates call methods by reflection, which no call graph follows."""

import re
from collections.abc import Iterator

from secjudge.cve.facts.model import Use
from secjudge.cve.facts.owners import owner_of
from secjudge.cve.facts.vulnerability import Vulnerability
from secjudge.cve.witness.source.search import place_in
from secjudge.cve.witness.source.tree import Tree

_SUFFIXES = (".tmpl", ".tpl", ".gotmpl", ".gohtml", ".html", ".template")


def calls_in_templates(tree: Tree, vulnerability: Vulnerability) -> Iterator[Use]:
    """The first that may be of a flawed method. A template does not say what it is given."""
    methods = {each.name.encode(): each for each in vulnerability.symbols if each.container}
    if not methods:
        return
    call = re.compile(rb"\{\{[^{}]{0,500}?\.(%b)\b" % b"|".join(map(re.escape, methods)))
    paths = [
        each
        for each in tree.paths
        if each.endswith(_SUFFIXES) and owner_of(each) in ("product", "unknown")
    ]
    for path, data in zip(paths, tree.read(paths), strict=True):
        if data and (found := call.search(data)):
            place, symbol = place_in(tree, path, data, found.start(1)), methods[found[1]]
            yield Use(**place, symbol=symbol, how="string", owner=owner_of(path), link="possible")
            return
