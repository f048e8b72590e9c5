"""`lanewise explain`: optimizes a file, reads the remarks against its source, and tries the changes that might help."""
