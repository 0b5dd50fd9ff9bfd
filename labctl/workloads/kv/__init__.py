"""The `kv` workload: GET and SET requests to Valkey, at a fixed rate or at the peak."""
