"""Analytic queries derived from TPC-H. Its results are not comparable with published TPC-H results."""

from labctl.workloads.tpch.workload import Tpch

WORKLOAD = Tpch
