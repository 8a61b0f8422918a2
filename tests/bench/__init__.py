"""`make bench`: every figure of docs/performance.md, from one run on the lab."""
