"""What both vectorizers emit."""
