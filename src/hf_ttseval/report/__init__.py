"""The report: one offline page on one run or several."""

from hf_ttseval.report.page import write_report

__all__ = ["write_report"]
