"""The Temporal workflow. It carries a session's name, and all else stays in the store."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "fairlib.resume.1"
HEARTBEAT_SECONDS = 2.0
# A worker that misses this many heartbeats has lost its run.
MISSED_BEATS = 3
_MOST_ATTEMPTS = 30


@dataclass
class RunRef:
    user: str | None
    session_id: str
    run_id: str
    heartbeat_seconds: float = HEARTBEAT_SECONDS


@workflow.defn(name="fairlib.run.1", sandboxed=False)
class AgentRun:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        """Something that the run waits for has been decided."""
        self._woken = True

    @workflow.run
    async def run(self, ref: RunRef) -> None:
        while True:
            self._woken = False
            answered = await workflow.execute_activity(
                ACTIVITY,
                ref,
                start_to_close_timeout=timedelta(days=365),
                heartbeat_timeout=timedelta(seconds=MISSED_BEATS * ref.heartbeat_seconds),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
                retry_policy=RetryPolicy(
                    initial_interval=timedelta(seconds=0.2),
                    maximum_interval=timedelta(seconds=60),
                    maximum_attempts=_MOST_ATTEMPTS,
                ),
            )
            if answered:
                return
            await workflow.wait_condition(lambda: self._woken)
