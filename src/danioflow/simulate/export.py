"""Output of a simulated table in the form of a tracker's export."""

from datetime import datetime
from pathlib import Path

import pandas as pd


def write_export(table: pd.DataFrame, path: str | Path) -> None:
    """Write `table` as a workbook if the suffix of `path` is .xlsx, else as tab-separated text."""
    if Path(path).suffix.lower() != ".xlsx":
        table.to_csv(path, sep="\t", index=False)
        return
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        writer.book.set_properties({"created": datetime(2000, 1, 1)})  # for reproducible bytes
        table.to_excel(writer, index=False)
