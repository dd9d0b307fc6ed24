"""An earlier import path of `hf_ttseval.report`."""

from hf_ttseval.report import write_report

__all__ = ["write_report"]
