"""An opt-in, one-way push of a run to the team's own OpenTelemetry endpoint."""
