"""What turns features into answers, and says how far to trust them. Each is fitted from arrays, not by gradients."""
