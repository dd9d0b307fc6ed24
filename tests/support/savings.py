"""A text file as Windows and spreadsheets save it."""

import csv
import io


def from_spreadsheet(text, delimiter):
    """Quoted where need be, padded with an empty column and an empty row, with a byte-order mark and CRLF."""
    lines = text.splitlines()
    rows = list(csv.reader(lines)) if delimiter == "," else [line.split(delimiter) for line in lines]
    width = max(map(len, rows)) + 1
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=";" if delimiter == "," else delimiter)
    writer.writerows(row + [""] * (width - len(row)) for row in [*rows, []])
    return "\ufeff" + saved.getvalue()


SAVINGS = {
    "clean": lambda text, _: text,
    "notepad": lambda text, _: "\ufeff" + text.replace("\n", "\r\n").rstrip("\r\n"),
    "joined": lambda text, _: "\ufeff" + text.replace("\n", "\n\n\ufeff"),
    "spreadsheet": lambda text, delimiter: from_spreadsheet(text, delimiter) if delimiter else text,
}
