"""Quantities derived from tracks: steps, movement, activity, bouts, wells and corrections."""
