"""Which product a job is about, and where that product's evidence lies."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from secjudge.core.errors import InputError, nearest
from secjudge.core.files import convert
from secjudge.core.records import NotJson, Record, read_records
from secjudge.core.tables import column_name, read_table
from secjudge.cve.model import Analysis, repository_key

_NAMES = ("repository", "image", "purl", "ref")
_FILES = ("source", "sbom", "scan")
_OTHER_WORDS = {
    **dict.fromkeys(("commit", "commit_sha", "sha", "tag", "branch", "revision", "version"), "ref"),
    **dict.fromkeys(("repo", "repo_url", "url"), "repository"),
}
_PURL_AS_URI = re.compile(r"(?a)pkg:[A-Za-z][\w.+-]*/(?:[\w.~:/?#@!$&'()*+,;=-]|%[0-9a-fA-F]{2})+")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")


class Product(Struct, kw_only=True, frozen=True):
    repository: str | None = None
    ref: str | None = None
    image: str | None = None
    purl: str | None = None
    source: Path | None = None
    sbom: Path | None = None
    scan: Path | None = None

    def __str__(self) -> str:
        revision = "@".join(filter(None, (self.repository, self.ref)))
        return revision or self.image or self.purl or "the product"


class Products(Struct, frozen=True):
    entries: tuple[Product, ...] = ()
    from_flags: bool = False
    """The user gave one product as that of every job, perhaps in a later release than theirs."""

    def match(self, analysis: Analysis) -> Product | None:
        """The entry that says most about the job, and nothing that the job denies."""
        entries = self.entries
        if len(entries) > 1 and not analysis.purl:  # A purl alone does not say which jobs are its.
            entries = tuple(each for each in entries if each.repository or each.image or each.ref)
        fits = [(_fit(entry, analysis, self.from_flags), entry) for entry in entries]
        best = max((fit for fit, _ in fits), default=0)
        found = {entry for fit, entry in fits if fit == best > 0}
        # Two that fit alike are two builds, and the job does not say which one it analysed.
        return found.pop() if len(found) == 1 else None

    def purl_of(self, analysis: Analysis) -> str | None:
        product = self.match(analysis)
        return (product and product.purl) or analysis.purl


def read_products(path: Path) -> Products:
    """A JSON list or a table. Its paths are relative to the file, and are not opened here."""
    try:
        records = list(read_records(path))
    except NotJson:
        records = list(_rows(path))
    entries: dict[tuple[str, ...], Product] = {}
    for where, value in records:
        product = _product(value, where, path.absolute().parent)
        names = (repository_key(product.repository or ""), product.ref or "", product.image or "")
        key = names if any(names) else (product.purl or "",)
        if not any(key) and (len(records) > 1 or product == Product()):
            raise InputError(f"{where} names no product", "Give its repository, image or purl.")
        if entries.setdefault(key, product) != product:
            raise InputError(f"{where} lists {product} a second time", "Keep one entry for it.")
    if not entries:
        raise InputError(f"{path} lists no product", "Check that it is the right file.")
    return Products(tuple(entries.values()))


def checked_purl(text: str, where: str) -> str:
    """It goes into VEX documents as it is, so it must be a valid URI too."""
    from packageurl import PackageURL

    with suppress(ValueError):
        if _PURL_AS_URI.fullmatch(text) and PackageURL.from_string(text):
            return text
    raise InputError(f"{where}: '{text}' is not a package URL", "Write it like pkg:oci/shop@1.4.0.")


def name_of(analysis: Analysis) -> str:
    """The job's product, as well as the job names it."""
    repository, ref = analysis.repository or analysis.component, revision_of(analysis)
    revision = f"{repository}@{ref}" if repository and ref else repository
    return analysis.purl or revision or analysis.image or analysis.package or "no product named"


def revision_of(analysis: Analysis) -> str:
    """A job that lost its trace has only the version."""
    return analysis.ref or analysis.component_version


def is_commit(ref: str) -> bool:
    return bool(_COMMIT.fullmatch(ref.lower()))


def is_same_revision(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    abbreviated = is_commit(short) and is_commit(long) and len(long) >= 40
    return one == other or (abbreviated and long.startswith(short))


def purl_parts(purl: str) -> tuple[str, str]:
    """Its name and version. Qualifiers, such as an architecture, do not make another product."""
    from secjudge.cve.facts.packages import named

    package, version = named(purl)
    return f"{package.ecosystem}/{package.name}".lower(), version or ""


def _fit(entry: Product, analysis: Analysis, any_version: bool) -> int:
    """0 for another product; otherwise higher the more of the entry that the job bears out."""
    # A job that lost its trace has only a component and a version. A statement's are its purl's.
    component, version = analysis.component, analysis.component_version
    repository = analysis.repository or ("" if analysis.purl else component)
    ref = analysis.ref or (version if repository else "")
    image = analysis.image or f"{component}:{version}"
    names, versions = [], []
    if entry.purl and analysis.purl:
        (ours, our_version), (its, its_version) = map(purl_parts, (entry.purl, analysis.purl))
        names.append(ours == its)
        if our_version and its_version and not any_version:
            versions.append(our_version == its_version)
    is_image = bool(entry.image and _is_image(entry.image, image))
    if entry.image and (is_image or analysis.image):
        names.append(is_image)
        versions += [True] * (entry.image == image)
    if is_image and not analysis.repository:
        repository, ref = "", analysis.ref or ""
    if entry.repository and repository:
        names.append(repository_key(entry.repository) == repository_key(repository))
    if entry.ref and ref and (analysis.ref or not versions):
        versions.append(is_same_revision(entry.ref, ref))
    # Many products have a tag named v1.0, but a commit is a name in itself.
    is_named = names or (versions and is_commit(ref)) or not (entry.repository or entry.image)
    return 1 + len(names + versions) if is_named and all(names + versions) else 0


def _is_image(wanted: str, image: str) -> bool:
    """An entry with no tag stands for every tag."""
    return wanted == image or bool(re.fullmatch(rf"{re.escape(wanted)}[:@][^/]+", image))


def _rows(path: Path) -> Iterator[Record]:
    """No one column is required, so the header is the first line that has any."""
    for column in _NAMES + _FILES:
        rows = read_table(path, [column])
        try:
            first = next(rows, None)
        except InputError as error:
            if "no header row" not in error.cause:
                raise
        else:
            yield from [first, *rows] if first else ()
            return
    raise InputError(
        f"{path} is no list of products",
        f"Give a JSON list or a table with some of these: {', '.join(_NAMES + _FILES)}.",
    )


def _product(value: Any, where: str, folder: Path) -> Product:
    given: dict[str, Any] = {}
    for heading, cell in convert(value, dict[str, Any], where).items():
        key = column_name(heading)
        if key not in _NAMES + _FILES:
            # A column of remarks does no harm, but one that was meant as a key would be missed.
            if key in _OTHER_WORDS or get_close_matches(key, _NAMES + _FILES, cutoff=0.7):
                fix = nearest(_OTHER_WORDS.get(key, key), _NAMES + _FILES)
                raise InputError(f"{where} has the unknown key '{heading}'", fix)
            continue
        if cell is None or not str(cell).strip():
            continue
        text = convert(cell, str, f"{where}, {key}").strip()
        given[key] = folder / text.replace("\\", "/") if key in _FILES else text
    if "purl" in given:
        checked_purl(given["purl"], where)
    return Product(**given)
