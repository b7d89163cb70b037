"""What every part needs: errors, settings, limits, redaction, files and guarded HTTP."""
