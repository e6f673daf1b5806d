"""From marked answers to results, and from results to comparisons."""
