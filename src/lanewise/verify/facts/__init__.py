"""What the checker derives for itself from the code around a change: ranges, objects, aliasing and extents."""
