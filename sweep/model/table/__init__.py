"""The `data` model: learning curves on a table of the user's."""
