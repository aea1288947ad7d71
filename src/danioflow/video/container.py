"""Detection of truncated video files, from the sizes that their containers declare.

FFmpeg reads a truncated file without an error, and the frame count in the header of a complete file
is often wrong. The declared sizes of the top-level blocks distinguish the two cases.
"""

from pathlib import Path

_MOV_BOXES = (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip", b"moof", b"mfra", b"uuid")
_MATROSKA_HEADER, _MATROSKA_SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
_HEADER_BYTES = 16


def is_truncated(path: str) -> bool:
    """Return whether the last block of the AVI, MP4, MOV or MKV file `path` runs past its end."""
    size, end = Path(path).stat().st_size, 0
    with Path(path).open("rb") as file:
        while end < size and (block_size := _parse_block_size(file.read(_HEADER_BYTES))):
            end += block_size
            file.seek(min(end, size))
    return end > size


def has_undeclared_size(path: str) -> bool:
    """Return whether `path` is an AVI or MKV file with no size, so truncation is undetectable."""
    with Path(path).open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header.startswith(_MATROSKA_HEADER):
            file.seek(_parse_block_size(header))
            header = file.read(_HEADER_BYTES)
    return header.startswith((b"RIFF", _MATROSKA_SEGMENT)) and not _parse_block_size(header)


def _parse_block_size(header: bytes) -> int:
    """Return the size in bytes of the block that starts with `header`, or 0 if it declares none."""
    if len(header) < _HEADER_BYTES:
        return 0
    if header.startswith(b"RIFF"):
        size = int.from_bytes(header[4:8], "little")
        return size + 8 if 0 < size < 2**32 - 1 else 0
    if header[4:8] in _MOV_BOXES:
        size = int.from_bytes(header[:4])
        return int.from_bytes(header[8:]) if size == 1 else size  # 1 selects the 64-bit field
    if header.startswith((_MATROSKA_HEADER, _MATROSKA_SEGMENT)):
        field_bytes = 9 - header[4].bit_length()  # a variable-length integer
        unknown_size = (1 << 7 * field_bytes) - 1
        size = int.from_bytes(header[4 : 4 + field_bytes]) & unknown_size
        return 4 + field_bytes + size if size != unknown_size else 0
    return 0
