"""One job in Slurm, PBS, SGE or LSF. dask-jobqueue writes its script, and submits it."""

import asyncio
import re
import shlex
import subprocess
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from dask_jobqueue.core import Job

Answer = TypeVar("Answer")

_GRACE = 10.0  # seconds without a worker, after having had one, before a job counts as ended
_START_SECONDS = 600.0  # from the start of its script to its first worker, at the most
_ASK_EVERY, _COMMAND_SECONDS = 30.0, 60.0
_ASK = {"slurm": "squeue -h -j", "pbs": "qstat", "sge": "qstat -j", "lsf": "bjobs"}
_UNKNOWN_JOB = re.compile(r"invalid job id|unknown job|has finished|not exist|not found", re.I)


def _deaf_to_interrupts(job_class: "type[Job]") -> "type[Job]":
    """Its commands outlive Ctrl-C. A submission that was cut short would leave an unknown job."""
    call = staticmethod(partial(job_class._call, start_new_session=True))
    return type(job_class.__name__, (job_class,), {"_call": call})


class QueueJob:
    """Its script leaves a file in a shared folder when it starts, and another when it ends."""

    def __init__(self, cluster: Any, name: str, folder: Path) -> None:
        self.name, self.has_worked = name, False
        self._started, self._ended = folder / f"{name}.started", folder / f"{name}.ended"
        on_exit = f"echo $? > {shlex.quote(str(self._ended))}"
        notes = [f"trap {shlex.quote(on_exit)} EXIT", f": > {shlex.quote(str(self._started))}"]
        options = dict(cluster.new_spec["options"])
        options["job_script_prologue"] = [*notes, *options["job_script_prologue"]]
        self._job = _deaf_to_interrupts(cluster.job_cls)(
            cluster.scheduler_address, name=name, **options
        )
        self._loop = cluster.loop.asyncio_loop
        self._submitted = self._soon(asyncio.wait_for(self._job.start(), _COMMAND_SECONDS))
        self._asked = self._last_seen = time.monotonic()
        self._is_listed: Future[bool] | None = None

    def _soon(self, coroutine: Coroutine[Any, Any, Answer]) -> Future[Answer]:
        """A queue can take long to answer, and the other jobs' results must not wait for it."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    @property
    def is_running(self) -> bool:
        return self._started.exists()

    def end(self, workers: set[str]) -> str | None:
        """Why the job is over, or None if it is not. workers: those seen since the last call."""
        now = time.monotonic()
        if any(name == self.name or name.startswith(f"{self.name}-") for name in workers):
            self.has_worked, self._last_seen = True, now
            return None
        if not self._submitted.done():
            return None
        if error := self._submitted.exception():
            reason = " ".join(str(error).split("stderr:")[-1].split()) or "it did not answer"
            return f"the queue did not take a job: {reason}"
        what = self._silent_end(now)
        return what and f"job {self._job.job_id} {what}{self._log()}"

    def _silent_end(self, now: float) -> str | None:
        if self.has_worked:
            return "ended" if self._ended.exists() or now - self._last_seen > _GRACE else None
        if self._ended.exists() and (status := self._ended.read_text().strip()):
            return f"ended with exit status {status} before its worker connected"
        if not self.is_running:
            self._last_seen = now
        if now - self._last_seen > _START_SECONDS:
            return f"ran for {_START_SECONDS:g} s without its worker connecting"
        return "left the queue before its worker connected" if self._has_left(now) else None

    def _has_left(self, now: float) -> bool:
        """A job that is cancelled or killed leaves no file, so ask the queue now and then."""
        if self._is_listed and self._is_listed.done() and not self._is_listed.result():
            return True
        if now - self._asked > _ASK_EVERY:
            self._asked, self._is_listed = now, self._soon(asyncio.to_thread(self._ask))
        return False

    def _ask(self) -> bool:
        """True also if the queue cannot say."""
        job_id = self._job.job_id
        command = [*_ASK[str(type(self._job).config_name)].split(), job_id]
        try:
            answer = subprocess.run(
                command, capture_output=True, text=True, timeout=_COMMAND_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            return True
        if answer.returncode:
            return not _UNKNOWN_JOB.search(answer.stderr)
        return job_id in answer.stdout

    def _log(self) -> str:
        """Every queue puts the job's number into the name of its log."""
        folder = Path(self._job.log_directory or ".")
        pattern = re.compile(rf"(?<!\d){re.escape(self._job.job_id)}(?!\d)")
        for path in sorted(folder.iterdir()) if folder.is_dir() else ():
            if pattern.search(path.name) and path.is_file():
                lines = path.read_text(errors="replace").strip().splitlines()
                return f"; its log {path} " + (f"ends: {lines[-1][:300]}" if lines else "is empty")
        return "; see its log, in cluster.log_directory if that is set"

    def cancel(self) -> Future[None]:
        async def once_submitted() -> None:
            with suppress(Exception):  # then there is nothing to cancel, or no way to
                await asyncio.wrap_future(self._submitted)
                await asyncio.wait_for(self._job.close(), _COMMAND_SECONDS)

        return self._soon(once_submitted())
