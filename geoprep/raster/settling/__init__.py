"""What each band holds, settled once: by the options, else the header, else plain evidence, else by asking."""
