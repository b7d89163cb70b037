"""Package identity. Proof needs the same package; a like name is enough for doubt."""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from packageurl import PackageURL

from secjudge.cve.facts.owners import within_dependency

# The words of OSV, GitHub and the pipeline for each purl type.
_ECOSYSTEMS = {
    "golang": ("go", "golang", "go-module"),
    "pypi": ("pypi", "pip", "python"),
    "maven": ("maven", "java"),
    "npm": ("npm", "javascript", "typescript"),
    "cargo": ("cargo", "crates.io", "rust"),
    "gem": ("gem", "rubygems", "ruby"),
    "nuget": ("nuget",),
    "composer": ("composer", "packagist", "php"),
    "rpm": ("rpm", "red hat", "almalinux", "rocky linux", "suse", "opensuse"),
    "deb": ("deb", "debian", "ubuntu"),
    "apk": ("apk", "alpine", "wolfi"),
}
_TYPE_OF_WORD = {word: kind for kind, words in _ECOSYSTEMS.items() for word in words}
# Distributions whose import name cannot be derived from their own.
_PYTHON_IMPORTS = {
    "attrs": ("attr", "attrs"),
    "beautifulsoup4": ("bs4",),
    "dnspython": ("dns",),
    "djangorestframework": ("rest_framework",),
    "gitpython": ("git",),
    "grpcio": ("grpc",),
    "msgpack-python": ("msgpack",),
    "mysqlclient": ("MySQLdb",),
    "opencv-python": ("cv2",),
    "opencv-python-headless": ("cv2",),
    "pillow": ("PIL",),
    "protobuf": ("google.protobuf",),
    "psycopg2-binary": ("psycopg2",),
    "pycryptodome": ("Crypto",),
    "pycryptodomex": ("Cryptodome",),
    "pyjwt": ("jwt",),
    "pymongo": ("pymongo", "bson", "gridfs"),
    "pymupdf": ("fitz", "pymupdf"),
    "pyopenssl": ("OpenSSL",),
    "pysaml2": ("saml2",),
    "pyserial": ("serial",),
    "pyyaml": ("yaml",),
    "pyzmq": ("zmq",),
    "scikit-image": ("skimage",),
    "scikit-learn": ("sklearn",),
    "setuptools": ("setuptools", "pkg_resources"),
    "websocket-client": ("websocket",),
}
# Words that many unrelated packages share, so that they make no two names alike.
_COMMON = frozenset(
    {"api", "apache", "client", "com", "common", "commons", "core", "dev", "devel", "github"}
    | {"go", "golang", "gopkg", "in", "io", "java", "js", "lib", "libs", "node", "org", "pkg"}
    | {"py", "python", "server", "util", "utils", "x"}
)


class Package(NamedTuple):
    ecosystem: str
    """A purl type, such as `golang` or `maven`. Empty when it is not known."""
    name: str
    """As its ecosystem writes it: a module path, `group:artifact`, `@scope/name`."""

    def __str__(self) -> str:
        return self.name


GO_STANDARD_LIBRARY = Package("golang", "stdlib")


def ecosystem_of(word: str) -> str:
    """The purl type for a language or an ecosystem, such as `Go` or `Debian:12`. Empty if none."""
    return _TYPE_OF_WORD.get(word.partition(":")[0].strip().lower(), "")


def named(text: str, ecosystem: str = "") -> tuple[Package, str | None]:
    """The package and version in a purl, in Maven coordinates or in a bare name."""
    if text.startswith("pkg:"):
        try:
            return _from_purl(PackageURL.from_string(text))
        except ValueError:
            return Package("", text), None
    if ecosystem in ("", "maven") and re.fullmatch(r"[\w.-]+(:[^\s:/]+){1,4}", text):
        group, artifact, *rest = text.split(":")
        return Package("maven", f"{group}:{artifact}"), rest[-1] if rest else None
    is_go = text == "stdlib" or re.match(r"[a-z\d-]+(\.[a-z\d-]+)+/", text)
    return Package(ecosystem or ("golang" if is_go else ""), text), None


def purl_of(package: Package, version: str | None = None) -> str | None:
    if not package.ecosystem:
        return None
    namespace, _, name = package.name.rpartition(":" if package.ecosystem == "maven" else "/")
    if not name:
        return None
    return PackageURL(package.ecosystem, namespace or None, name, version).to_string()


def is_same(one: Package, other: Package) -> bool:
    if one.ecosystem and other.ecosystem and one.ecosystem != other.ecosystem:
        return False
    ecosystem = one.ecosystem or other.ecosystem
    return _spelling(one.name, ecosystem) == _spelling(other.name, ecosystem)


def is_alike(one: Package, other: Package) -> bool:
    """Whether one could be a fork, a shaded copy or a distribution's build of the other."""
    ours, theirs = _telling_words(one), _telling_words(other)
    return is_same(one, other) or bool(ours and theirs and (ours <= theirs or theirs <= ours))


def import_names(package: Package) -> tuple[str, ...]:
    """What code writes to import the package. A Maven group is only a likely prefix."""
    if package.ecosystem == "maven":
        return (package.name.partition(":")[0],)
    if package.ecosystem == "pypi":
        name = _spelling(package.name, "pypi")
        return _PYTHON_IMPORTS.get(name) or (name.removeprefix("python-").replace("-", "_"),)
    return (package.name,)


@lru_cache(maxsize=4096)
def short_name(package: Package) -> str:
    """`yaml` for `github.com/acme/go-yaml/v3`, as Go code would most likely call it."""
    last = re.split(r"[/:]", re.sub(r"[/.]v\d+$", "", package.name))[-1]
    return last.removeprefix("go-").removesuffix("-go")


def provides(package: Package, module: str) -> bool:
    """Whether an import path or module name lies in the package."""
    if is_same(package, GO_STANDARD_LIBRARY):
        return bool(module) and "." not in module.partition("/")[0]
    separator = "." if package.ecosystem in ("maven", "pypi") else "/"
    for name in import_names(package):
        if module.lower() == name.lower():
            return True
        if module.lower().startswith(name.lower() + separator):
            # In Go, `/v2` after a module's path makes another module.
            return package.ecosystem != "golang" or not re.match(r"/v\d+(/|$)", module[len(name) :])
    return False


def comes_with_the_language(package: Package) -> bool:
    """No list of dependencies has such a package, so none shows it to be absent."""
    name = package.name.lower()
    if package.ecosystem == "golang":
        return "." not in name.partition("/")[0]
    if package.ecosystem == "pypi" and name.partition(".")[0] in sys.stdlib_module_names:
        return True
    return name in ("python", "cpython", "node", "nodejs", "node.js", "jdk", "jre", "openjdk")


def has_file(package: Package, path: str) -> bool:
    """Whether the file is the package's own, and not that of a namesake, a fork or a bundler."""
    *folders, file = within_dependency(path).split("/")
    if package.ecosystem == "golang" and folders and "." in folders[0]:
        return provides(package, re.sub(r"@[^/]*", "", "/".join(folders)))
    if package.ecosystem == "npm":
        return provides(package, "/".join(folders))
    names = {package.name, re.split(r"[/:]", package.name)[-1]}
    if package.ecosystem == "pypi":
        names.update(each.partition(".")[0] for each in import_names(package))
    # An RPM's sources lie under its own name and then its upstream's: libpq/postgresql-13.
    outer = folders[: 1 if package.ecosystem in ("pypi", "maven") else 3] or [file.split(".")[0]]
    found = {_spelling(release_in(each)[0], "pypi") for each in outer}
    return not found.isdisjoint(_spelling(each, "pypi") for each in names)


def release_in(folder: str) -> tuple[str, str | None]:
    """The name and version in `stencil-2.1.0-sources` or `yaml@v1.2.0`."""
    found = re.fullmatch(r"(.+?)(?:[-@:](v?\d[\w.+-]*?))?(?:-sources)?(?:\.jar)?", folder)
    return (found[1], found[2]) if found else (folder, None)


def _from_purl(purl: PackageURL) -> tuple[Package, str | None]:
    # A distribution's namespace names the vendor, not the package.
    namespace = None if purl.type in ("rpm", "deb", "apk") else purl.namespace
    name = (":" if purl.type == "maven" else "/").join(filter(None, (namespace, purl.name)))
    return Package("" if purl.type == "generic" else purl.type, name), purl.version


def _spelling(name: str, ecosystem: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower()) if ecosystem == "pypi" else name.lower()


@lru_cache(maxsize=4096)  # Each of an advisory's packages is compared with many others.
def _telling_words(package: Package) -> frozenset[str]:
    """`libcurl-minimal` gives curl and minimal; `github.com/acme/yaml/v3` gives yaml."""
    last = re.split(r"[/:]", re.sub(r"[/.]v\d+$", "", package.name.lower()))[-1]
    words = {re.sub(r"^(lib|py)(?=\w{3})|(?<=[a-z]{2})\d+$", "", each) for each in _split(last)}
    return frozenset((words - _COMMON) or words)


def _split(name: str) -> list[str]:
    return [word for word in re.split(r"[\W_]+", name) if word and not word.isdigit()]
