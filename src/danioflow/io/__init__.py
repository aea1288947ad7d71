"""Files on disk: their formats, paths, checksums and provenance."""
