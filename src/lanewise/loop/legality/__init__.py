"""What a loop does from one iteration to the next, and what of that stands in the way of lanes."""
