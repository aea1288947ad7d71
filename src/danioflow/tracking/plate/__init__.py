"""Tracking of one larva in each well of a plate."""
