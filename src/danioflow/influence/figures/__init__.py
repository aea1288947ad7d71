"""The figures of `influence`."""
