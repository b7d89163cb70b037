"""Any agent's log."""
