"""One module for each command, named as the command: its options, and the steps that it takes."""
