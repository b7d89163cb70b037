"""Publishing a run as VEX: one statement for each case, in any of three formats."""
