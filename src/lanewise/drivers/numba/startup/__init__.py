"""`lanewise run` puts this folder on the path of each Python that it starts, directly or not."""
