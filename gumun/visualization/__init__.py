"""Trees and spans rendered for the terminal, SVG and HTML."""
