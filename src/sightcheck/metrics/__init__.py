"""Text metrics, and the statistics over per-cluster counts."""
