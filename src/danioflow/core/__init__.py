"""What every package needs: errors, settings, recording metadata, plate layouts and kernels."""
