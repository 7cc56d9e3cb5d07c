"""A real Dask cluster that listens on loopback alone."""

import logging
from contextlib import contextmanager

from distributed import LocalCluster


@contextmanager
def loopback_cluster(workers=2):
    with LocalCluster(
        host="127.0.0.1",
        n_workers=workers,
        threads_per_worker=1,
        # With no dashboard, the scheduler still serves a health page; keep that on loopback as well.
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    ) as cluster:
        yield cluster.scheduler_address
