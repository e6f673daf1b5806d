"""One module or small package per benchmark: load, prompt, read, count."""
