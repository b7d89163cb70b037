"""The pipeline's tools: what each is for, and the form of its input."""

from typing import NamedTuple

KEYWORD_SEARCH = "Code Keyword Search"
LOCATOR = "Function Locator"
CALL_CHAIN = "Call Chain Analyzer"
CALLER_FINDER = "Function Caller Finder"
VERSION_FINDER = "Function Library Version Finder"
WEB_SEARCH = "CVE Web Search"
CONFIGURATION_SCANNER = "Configuration Scanner"
IMPORT_ANALYZER = "Import Usage Analyzer"
SOURCE_GREP = "Source Grep"

TAKES_PACKAGE_AND_FUNCTION = (LOCATOR, CALL_CHAIN, CALLER_FINDER)
ONLY_FOR = {CALLER_FINDER: "go", VERSION_FINDER: "java"}

PURPOSES = {
    KEYWORD_SEARCH: "ranks source chunks by words, so a hit need not hold the phrase. Paths under "
    "vendor/, rpm_libs/, node_modules/ or transitive_env/ are dependencies, not the application. "
    "Its index can miss dependencies, so an empty result does not prove absence.",
    LOCATOR: "takes package,function. It checks the package and lists similar function names, and "
    "says nothing about calls. Use it before the Call Chain Analyzer.",
    CALL_CHAIN: "takes package,function. True: a path from the application was found. False with "
    "the function in the chain: found, with no path. False with an empty chain or an empty stub: "
    "never located, which is no evidence of safety.",
    CALLER_FINDER: "Go only. Lists the callers of a library function within a package.",
    VERSION_FINDER: "Java only. Gives the installed version of a package.",
    WEB_SEARCH: "searches the web, and says nothing about this application.",
    CONFIGURATION_SCANNER: "finds keywords in configuration and build files.",
    IMPORT_ANALYZER: "lists the importers and uses of a package.",
    SOURCE_GREP: "finds a pattern in a source package, its patches or its build log.",
}


class Target(NamedTuple):
    package: str
    function: str
    """Without its class, module or arguments."""


def catalogue() -> str:
    """The tools as the LLM judge is told of them."""
    lines = "\n".join(f"{name}: {purpose}" for name, purpose in PURPOSES.items())
    return (
        f"The analyst's tools:\n{lines}\nSemantic-search and question-answering tools return "
        "model-written text, which is weaker evidence than search results."
    )


def is_model_written(tool: str) -> bool:
    return "semantic search" in tool.lower() or "qa system" in tool.lower()


def argument(tool_input: str) -> str:
    """What the tools keep of an input: its first line, without outer quotes."""
    return tool_input.strip().partition("\n")[0].strip(" \t\r\"'`")


def target_of(tool_input: str) -> Target:
    package, _, function = argument(tool_input).partition(",")
    return Target(package.strip(), short_name(function))


def short_name(function: str) -> str:
    """`org.acme.Reader.read(InputStream)` is `read`."""
    name = function.strip().removeprefix("(").partition("(")[0].strip(" \"'`")
    return name.replace("::", ".").replace("#", ".").rpartition(".")[2]
