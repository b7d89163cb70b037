"""Which Linux release a package or an advisory is for. Each numbers its fixes on its own."""

import re
from typing import NamedTuple

SYSTEM_ECOSYSTEMS = ("rpm", "deb", "apk")
_SPELLINGS = {"rhel": "redhat", "alma": "almalinux", "rocky": "rockylinux", "sles": "suse"}


class Distribution(NamedTuple):
    vendor: str
    release: str
    """Empty when it is not given."""

    def may_be(self, other: "Distribution") -> bool:
        shorter, longer = sorted((self.release, other.release), key=len)
        is_same_release = not shorter or f"{longer}.".startswith(f"{shorter}.")
        return self.vendor == other.vendor and is_same_release


def of_ecosystem(text: str) -> Distribution:
    """As in `Debian:12`, `Alpine:v3.18` and `Red Hat:enterprise_linux:9::appstream`."""
    vendor, _, rest = text.partition(":")
    return _distribution(vendor, rest)


def of_purl(purl: str) -> Distribution | None:
    """As in `pkg:deb/debian/curl@7.88.1-10?distro=debian-12`."""
    if not (found := re.match(rf"pkg:(?:{'|'.join(SYSTEM_ECOSYSTEMS)})/([^/@?]+)/", purl)):
        return None
    named = re.search(r"[?&]distro=([^&#]*)", purl)
    return _distribution(found[1], named[1] if named else "")


def _distribution(vendor: str, text: str) -> Distribution:
    vendor, release = vendor.lower().replace(" ", ""), re.search(r"\d+(?:\.\d+)*", text)
    return Distribution(_SPELLINGS.get(vendor, vendor), release[0] if release else "")
