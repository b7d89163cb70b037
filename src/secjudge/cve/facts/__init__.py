"""What tool results and independent evidence establish, as typed facts."""
