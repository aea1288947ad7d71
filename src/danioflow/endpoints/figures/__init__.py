"""The figures of `endpoints`."""
