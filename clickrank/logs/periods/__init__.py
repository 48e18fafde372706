"""Logs as days: finding them, fingerprinting them, and keeping them parsed."""
