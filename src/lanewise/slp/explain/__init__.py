"""Says what a plan did, and why code stayed scalar."""
