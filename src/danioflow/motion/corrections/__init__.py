"""Corrections of tracks, and the anchors that tie them to particular animals."""
