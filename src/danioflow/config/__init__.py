"""The registry of analyses, and the config, study and report that are built from it."""
