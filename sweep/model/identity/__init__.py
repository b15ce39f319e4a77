"""What made a store's numbers, recorded so that other numbers are never mixed with them."""
