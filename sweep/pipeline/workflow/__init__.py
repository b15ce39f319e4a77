"""Reading and checking what the user asks for."""
