"""The account of a run as one HTML file that needs no network and holds no script."""

from clickrank.runs.report.page import render_report, write_report

__all__ = ["render_report", "write_report"]
