"""The stated limits on input. Each is far above real use; SECURITY.md lists them."""

from typing import NamedTuple

from secjudge.core.errors import InputError

KIB, MIB, GIB = 2**10, 2**20, 2**30


class LimitError(InputError):
    """An input is past a stated limit."""


class Limit(NamedTuple):
    name: str
    most: float
    shown: str

    def exceeded(self, where: object) -> LimitError:
        return LimitError(
            f"{where} is past the {self.name} limit of {self.shown}",
            "Check that it is the input you meant; if so, split or shrink it.",
        )

    def check(self, amount: float, where: object) -> None:
        if amount > self.most:
            raise self.exceeded(where)


FILE_SIZE = Limit("file size", 32 * GIB, "32 GiB")
DOCUMENT_SIZE = Limit("document size", 16 * MIB, "16 MiB")
CONFIG_SIZE = Limit("YAML and TOML size", MIB, "1 MiB")
RECORD_SIZE = Limit("record size", 64 * MIB, "64 MiB")
RECORD_VALUES = Limit("values per record", 2_000_000, "2,000,000")
NESTING = Limit("nesting", 100, "100 levels")
EXPANSION = Limit("decompressed size", 200, "200 times the compressed size (past 16 MiB)")
YAML_NODES = Limit("YAML alias expansion", 200_000, "200,000 values")
LITERAL_SIZE = Limit("Python literal size", MIB, "1 MiB")
RESPONSE_SIZE = Limit("response size", 16 * MIB, "16 MiB")
LISTING_SIZE = Limit("ML-OPS response size", 512 * MIB, "512 MiB")
REGEX_TIME = Limit("regex time", 2, "2 seconds")
