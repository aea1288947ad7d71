"""Quality control. It raises flags, and excludes no animal."""
