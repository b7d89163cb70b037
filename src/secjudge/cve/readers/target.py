"""What was analysed, from the `image` object of the pipeline's input."""

from typing import Any, NamedTuple

from secjudge.cve.readers.values import dig, first_text


class Target(NamedTuple):
    component: str
    version: str
    repository: str | None
    ref: str | None
    image: str | None
    package: str | None
    language: str


def target_of(image: Any) -> Target:
    sources = sorted(dig(image, "source_info"), key=lambda each: first_text(each, "type") != "code")
    repository, ref = (first_text(sources[:1], key) for key in ("git_repo", "ref"))
    name, tag = first_text(image, "name"), first_text(image, "tag")
    rpm, version, release, arch = (
        first_text(image, f"target_package.{key}") for key in ("name", "version", "release", "arch")
    )
    # Job records name the repository. Builds from before `analysis_type` looked only at images.
    if rpm:
        component = rpm, f"{version}-{release}".strip("-")
    elif repository and (first_text(image, "analysis_type") or not name):
        component = repository, ref
    else:
        component = name, tag
    return Target(
        *component,
        repository=repository or None,
        ref=ref or None,
        image=f"{name}:{tag}" if name else None,
        package=f"{rpm}-{version}-{release}.{arch}".removesuffix(".") if rpm else None,
        language=first_text(image, "ecosystem").lower(),
    )
