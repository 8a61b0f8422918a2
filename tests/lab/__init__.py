"""Real Kubernetes nodes on one machine. Only `vendor` is simulated."""
