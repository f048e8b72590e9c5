"""From seeds to a rewrite: search, throttling, scheduling, ranking and emission."""
