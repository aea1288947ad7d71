"""The figures of `states`."""
