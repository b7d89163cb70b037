"""How one answer is scored on each axis."""
