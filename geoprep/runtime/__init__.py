"""What every command needs: options, errors, paths, safe outputs, workers and progress."""
