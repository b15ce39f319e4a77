"""Tables of exponents for a paper, and text that is safe in LaTeX and Markdown."""
