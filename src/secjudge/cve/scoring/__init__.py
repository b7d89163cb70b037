"""The metrics: their rubrics, what a judge is shown, and the arithmetic."""
