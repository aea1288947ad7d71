"""The report, and each recording's checks, as pages that need no network."""

from base64 import b64encode
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from danioflow import __version__
from danioflow.report.model import Section, format_number

_MAX_ROWS = 200
_PIXELS_PER_CSS_PIXEL = 1.6
# Further figures are linked, not embedded, so that the page opens quickly.
_MAX_EMBEDDED_BYTES = 12_000_000

_TEMPLATES = Environment(
    loader=PackageLoader("danioflow.report"), autoescape=True, undefined=StrictUndefined
)
_TEMPLATES.filters["number"] = format_number


def write_report(page: Path, sections: list[Section], title: str, simulated: bool) -> None:
    """Write the report to `page`, with its figures embedded so that it can be sent on its own."""
    _write_page(page, "report.html", sections, title, simulated, _MAX_EMBEDDED_BYTES)


def write_checks(page: Path, section: Section, simulated: bool) -> None:
    """Write one recording's `section` to `page`. Its figures are links, and need not exist."""
    _write_page(page, "recording.html", [section], f"Checks of {section.title}", simulated, None)


def _write_page(
    page: Path,
    template: str,
    sections: list[Section],
    title: str,
    simulated: bool,
    remaining_bytes: int | None,
) -> None:
    """Render `template` to `page`, embedding up to `remaining_bytes` of figures, if not None."""

    def format_link(path: Path, suffix: str = "") -> str:
        return quote(path.relative_to(page.parent).as_posix() + suffix)

    def get_image_attributes(stem: Path) -> dict[str, str | int]:
        nonlocal remaining_bytes
        if remaining_bytes is None:
            return {"src": format_link(stem, ".png")}
        data = Path(f"{stem}.png").read_bytes()
        remaining_bytes -= len(data)
        source = (
            format_link(stem, ".png")
            if remaining_bytes < 0
            else f"data:image/png;base64,{b64encode(data).decode()}"
        )
        # The size from the PNG header prevents layout shifts while figures load.
        width, height = (
            int.from_bytes(data[offset : offset + 4]) / _PIXELS_PER_CSS_PIXEL for offset in (16, 20)
        )
        return {"src": source, "width": round(width), "height": round(height)}

    text = _TEMPLATES.get_template(template).render(
        title=title,
        simulated=simulated,
        sections=sections,
        version=__version__,
        max_rows=_MAX_ROWS,
        link=format_link,
        image=get_image_attributes,
    )
    page.write_text(text, encoding="utf-8")
