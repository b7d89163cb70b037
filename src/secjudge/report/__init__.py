"""The formats: terminal, HTML, Markdown, JUnit, CSV and JSON. Each subject brings its own view."""
