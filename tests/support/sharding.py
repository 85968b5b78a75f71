"""Make a job cut a small input as it would a huge one."""

from groupcap import sizes
from groupcap.storage import sorted_tables


def cut_finely(monkeypatch, on_ray=False, rows_a_run=100):
    monkeypatch.setattr(sorted_tables, "ROWS_A_CHUNK", 8)
    monkeypatch.setattr(sizes, "ROWS_A_SHARD", rows_a_run * 16 // 5)
    monkeypatch.setattr(sizes, "ROWS_A_RUN", rows_a_run)
    if on_ray:
        monkeypatch.setattr(sizes, "SMALL_JOB_ROWS", rows_a_run // 2)
