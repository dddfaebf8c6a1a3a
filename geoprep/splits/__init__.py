"""Train, validation and test splits that keep footprints apart."""
