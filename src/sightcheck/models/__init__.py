"""One module or small package per back end, imported only when it is named."""
