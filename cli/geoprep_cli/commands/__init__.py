"""One module a command. Libraries load only when a command runs."""
