"""Tracking of animals in video. `pipeline` is the entry point."""
