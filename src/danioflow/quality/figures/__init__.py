"""The figures of `quality`."""
