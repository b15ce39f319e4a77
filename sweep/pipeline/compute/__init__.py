"""Finding the missing cells, and computing them."""
