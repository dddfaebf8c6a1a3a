"""Training objectives, one a module. A recipe names the module."""
