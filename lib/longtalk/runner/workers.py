"""The Dask cluster of a run, which notebooks find in their environment."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from longtalk.errors import LongtalkError
from longtalk.lm import cluster


@contextmanager
def on_cluster(workers: int | None, scheduler: str | None) -> Iterator[None]:
    """Within this, models work on new local `workers`, or on those of a `scheduler`."""
    if workers is not None and scheduler:
        raise LongtalkError("Give --workers or --scheduler, not both.")
    with ExitStack() as stack:
        if workers is not None:
            scheduler = stack.enter_context(cluster.local_workers(workers))
        if scheduler:
            with cluster.connect(scheduler):  # a wrong address stops the run before it starts
                pass
            stack.enter_context(patch.dict(os.environ, {cluster.VARIABLE: scheduler}))
        yield
