"""Simulated behaviour and video, with ground truth."""
