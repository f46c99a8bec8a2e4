"""Reports: HTML, Markdown, LaTeX, figures and cells.csv."""
