"""What is said of loops: each as it came, and why its iterations are not lanes."""
