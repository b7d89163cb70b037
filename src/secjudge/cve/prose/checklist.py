"""Kinds of finding about the checklist."""

from secjudge.cve.checks.kind import Kind

CHECKLIST_WRONG_CVE = Kind(
    "checklist_wrong_cve",
    "high",
    lowers=("specific", "function_first", "relevance", "completeness"),
    problem="The checklist is about another vulnerability.",
    remedy="Check that the checklist's prompt holds this job's advisory, and that its examples "
    "do not leak.",
)
FUNCTION_NOT_FIRST = Kind(
    "function_not_first",
    "medium",
    lowers=("function_first", "prioritisation"),
    problem="The first item does not ask about the flawed function.",
    remedy="Ask for the flawed function in the first item.",
)
GENERIC_ITEM = Kind(
    "generic_item",
    "low",
    lowers=("specific", "relevance", "actionability"),
    problem="An item names nothing particular to this vulnerability.",
    remedy="Ask each item to name a function, setting or input from the advisory.",
)
ITEM_NOT_A_QUESTION = Kind(
    "item_not_a_question",
    "low",
    lowers=("yes_or_no",),
    problem="An item is not a yes-or-no question.",
    remedy="Ask for questions that can be answered yes or no.",
)
