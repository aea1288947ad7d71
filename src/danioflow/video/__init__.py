"""Decoding and encoding of video files and image sequences."""
