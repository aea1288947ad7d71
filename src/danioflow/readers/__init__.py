"""Readers that convert the exports of other programs to tracks or activity."""
