"""Grade AI security analysts against the evidence they really had."""
