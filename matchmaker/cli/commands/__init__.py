"""One module for each subcommand, which it exports as `command`."""
