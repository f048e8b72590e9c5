"""One thin module a command. Each has `run(arguments) -> exit status`."""
