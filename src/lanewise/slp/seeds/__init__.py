"""Where plans start."""
