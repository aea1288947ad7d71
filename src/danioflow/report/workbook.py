"""The summary tables as one workbook, in which labels are text cells."""

import re
from datetime import datetime
from pathlib import Path

import pandas as pd

from danioflow.report.model import Section

_WRITER_OPTIONS = {"strings_to_formulas": False, "strings_to_urls": False}
_MAX_ROWS = 1_000_000  # Excel holds 1,048,576


def write_workbook(sections: list[Section], results_directory: Path, path: str | Path) -> None:
    """Write the tables of `sections` to `path`, after an index relative to `results_directory`."""
    tables = [(section, table) for section in sections for table in section.tables]
    names = [
        # A sheet's name has at most 31 characters, and none of []:*?/\'.
        re.sub(r"[\[\]:*?/\\']", " ", f"{number} {table.path.stem} {table.path.parent.name}")[:31]
        for number, (_, table) in enumerate(tables, 1)
    ]
    contents = pd.DataFrame(
        {
            "sheet": name if len(table.content) <= _MAX_ROWS else "too long: see the file",
            "section": section.title,
            "table": table.title,
            "file": table.path.relative_to(results_directory).as_posix(),
        }
        for name, (section, table) in zip(names, tables, strict=True)
    )
    sheets = {"contents": contents} | {
        name: table.content
        for name, (_, table) in zip(names, tables, strict=True)
        if len(table.content) <= _MAX_ROWS
    }
    with pd.ExcelWriter(
        path, engine="xlsxwriter", engine_kwargs={"options": _WRITER_OPTIONS}
    ) as writer:
        # A fixed date gives the same bytes for the same results.
        writer.book.set_properties({"created": datetime(2000, 1, 1)})
        for name, table in sheets.items():
            sheet = writer.book.add_worksheet(name)
            # Without this handler, xlsxwriter writes {=...} as an array formula.
            sheet.add_write_handler(
                str, lambda worksheet, *cell: worksheet.write_string(*cell) if cell[2] else None
            )
            table.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
            sheet.autofit(max_width=400)
