"""Photos and folders of them."""
