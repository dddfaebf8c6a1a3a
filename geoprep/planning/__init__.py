"""Where to send the vehicle next."""
