"""One HTML file in which a result can be browsed. Python prepares; the page only looks up."""
