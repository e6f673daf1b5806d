"""What benchmarks are made of: loading, the join, and the kinds that several of them share."""
