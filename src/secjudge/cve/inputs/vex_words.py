"""VEX's words for a verdict, as labels. OpenVEX and CSAF share theirs."""

LABEL_OF_STATUS = {
    **dict.fromkeys(("affected", "known_affected", "exploitable"), "vulnerable"),
    **dict.fromkeys(("under_investigation", "in_triage"), "uncertain"),
}
LABEL_OF_JUSTIFICATION = {
    "component_not_present": "code_not_present",
    "vulnerable_code_not_present": "code_not_present",
    "vulnerable_code_not_in_execute_path": "code_not_reachable",
    "vulnerable_code_cannot_be_controlled_by_adversary": "requires_configuration",
    "inline_mitigations_already_exist": "protected_by_mitigating_control",
}
"""CycloneDX's justifications are the labels' own names."""
