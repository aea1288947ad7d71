"""The number formats of an xlsx worksheet's cells, which calamine does not expose."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

_BUILT_IN_FORMATS = {"18": "h:mm AM/PM", "20": "h:mm"}
_LITERAL_TEXT = re.compile(r'"[^"]*"|\\.|\[\$[^\]]*\]')


def iter_short_time_cells(path: str | Path, sheet_name: str) -> Iterator[tuple[str, str]]:
    """Yield the column letters and row number of each value whose format has hours but no seconds.

    Yield nothing for xls and ods files.
    """
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/styles.xml" not in archive.namelist():
            return
        styles = _list_short_time_styles(ElementTree.fromstring(archive.read("xl/styles.xml")))
        if not styles:
            return
        with archive.open(_find_worksheet(archive, sheet_name)) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}row"):
                    for cell in element:
                        reference = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
                        if reference and cell.get("s") in styles and cell.findtext("{*}v"):
                            yield reference[1], reference[2]
                    element.clear()


def _list_short_time_styles(root: ElementTree.Element) -> set[str]:
    """Return the indices of the cell styles in `root` whose format has hours but no seconds."""
    codes = _BUILT_IN_FORMATS | {
        element.get("numFmtId", ""): element.get("formatCode", "")
        for element in root.iterfind("{*}numFmts/{*}numFmt")
    }
    return {
        str(index)
        for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf"))
        if "h" in (code := _LITERAL_TEXT.sub("", codes.get(style.get("numFmtId", ""), "")).lower())
        and "s" not in code
    }


def _find_worksheet(archive: zipfile.ZipFile, sheet_name: str) -> str:
    """Return the member of `archive` that holds the worksheet `sheet_name`."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    identifiers = {
        sheet.get("name"): value
        for sheet in sheets
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return str(PurePosixPath("xl", targets[identifiers[sheet_name]])).lstrip("/")
