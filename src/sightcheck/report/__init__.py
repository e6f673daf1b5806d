"""Results for people: terminal, HTML, LaTeX, Markdown and CSV."""
