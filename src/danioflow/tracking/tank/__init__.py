"""Tracking of up to ten fish in a tank."""
