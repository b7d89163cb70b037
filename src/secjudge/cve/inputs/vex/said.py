"""What the reader of each VEX format yields."""

from typing import NamedTuple


class Said(NamedTuple):
    """What a document says of one product, in its own words."""

    where: str
    ids: list[str]
    """The vulnerability's own id first."""
    product: str
    """A purl, or else a name."""
    packages: list[str]
    status: str
    justification: str
    reason: str
