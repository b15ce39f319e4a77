"""A local Dask worker. It reads the scheduler's address, and lives as long as that pipe."""

import asyncio
import logging
import os
import sys
import threading
from pathlib import Path
from typing import Any

from sweep.pipeline.compute.keys import security


def _leave_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


async def _serve() -> None:
    import dask
    from distributed import Worker

    import sweep.pipeline.compute.task
    import sweep.solver.escalate  # noqa: F401  (loaded while the scheduler starts)

    logging.disable(logging.CRITICAL)
    if not (address := sys.stdin.readline().strip()):
        return
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.worker.http.routes": [],
            "distributed.admin.tick.interval": "1s",
        }
    )
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "dashboard": False,
        "local_directory": sys.argv[1],
        "security": security(Path(sys.argv[1])),
    }
    async with Worker(address, nthreads=1, memory_limit=0, death_timeout=60, **options) as worker:
        await worker.finished()


if __name__ == "__main__":
    asyncio.run(_serve())
    os._exit(0)
