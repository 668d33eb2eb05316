"""What a serving process needs: a memory budget, a cluster, logs and metrics."""
