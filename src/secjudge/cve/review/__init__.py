"""What people decided about cases, and which verdicts still wait for a person."""
