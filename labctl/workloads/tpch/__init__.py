"""The `tpch` workload: queries derived from TPC-H. Its results are not comparable with published TPC-H results."""
