"""What lanewise tells its users: remarks, statistics and their views."""
