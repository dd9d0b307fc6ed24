"""Reading list files into plain records, each with the place that an error should name."""

from hf_ttseval.lists.formats.base import Records
from hf_ttseval.lists.formats.memory import table_rows
from hf_ttseval.lists.formats.registry import read_list, read_records
from hf_ttseval.lists.formats.table import read_table

__all__ = ["Records", "read_list", "read_records", "read_table", "table_rows"]
