"""The purl that names a product in a statement."""

import re
from urllib.parse import urlsplit

from packageurl import PackageURL

from secjudge.cve.review.product import Product
from secjudge.cve.witness.products import checked_purl

_TYPE_OF_HOST = {"github.com": "github", "bitbucket.org": "bitbucket"}
_IMAGE = re.compile(
    r"(?P<repository>[\w.:/-]+?)(?::(?P<tag>[\w.-]+))??(?:[@:](?P<digest>sha256:[0-9a-f]{64}))?"
)


def purl_of_product(product: Product) -> str | None:
    """None when it cannot be derived. A purl with no version would speak for every version."""
    if product.purl:
        return checked_purl(product.purl, f"The purl of {product}")
    if product.image:
        return _of_image(product.image)
    return _of_repository(product.name, product.revision) if product.revision else None


def is_same_package(purl: str, other: str) -> bool:
    one, two = PackageURL.from_string(purl), PackageURL.from_string(other)
    return (one.type, one.namespace, one.name) == (two.type, two.namespace, two.name)


def as_scanners_write(package: str) -> str | None:
    """A package's purl. None where it cannot match, so that the product's alone has to."""
    purl = PackageURL.from_string(package)
    if purl.type in ("rpm", "deb", "apk") and not purl.namespace:
        return None
    if purl.type != "golang":
        return package
    if "." not in (purl.namespace or purl.name).partition("/")[0]:
        return "pkg:golang/stdlib"  # With no version, which grype and trivy spell differently.
    return re.sub(r"@(?=\d)", "@v", package)


def is_image_without_digest(purl: str) -> bool:
    parsed = PackageURL.from_string(purl)
    return parsed.type == "oci" and not parsed.version


def _of_image(image: str) -> str | None:
    if not (found := _IMAGE.fullmatch(image)):
        return None
    repository, name = found["repository"], found["repository"].rpartition("/")[2].lower()
    if name and found["digest"]:
        # The digest says it all, and grype and trivy each want another `repository_url`.
        return f"{PackageURL('oci', None, name)}@{found['digest'].replace(':', '%3A')}"
    if name and found["tag"]:
        return str(
            PackageURL("oci", None, name, None, {"repository_url": repository, "tag": found["tag"]})
        )
    return None


def _of_repository(name: str, revision: str) -> str | None:
    try:
        address = urlsplit(f"//{name}")
    except ValueError:
        return None
    host, parts = address.hostname or "", address.path.strip("/").split("/")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)+", host) or not all(parts):
        return None  # A bare name or a local path.
    if host in _TYPE_OF_HOST and len(parts) == len(("owner", "name")):
        return str(PackageURL(_TYPE_OF_HOST[host], parts[0], parts[1], revision))
    where = {"vcs_url": f"git+https://{host}/{'/'.join(parts)}"}
    return str(PackageURL("generic", None, parts[-1], revision, where))
