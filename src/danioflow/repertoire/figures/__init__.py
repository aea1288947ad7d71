"""The figures of `repertoire`."""
