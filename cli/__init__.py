"""The forecache command, one file a subcommand."""
