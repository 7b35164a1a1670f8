"""Temporal's dev server, with a worker whose activities do nothing."""

import asyncio
import os
import subprocess
import time
from contextlib import suppress
from datetime import timedelta
from tempfile import TemporaryDirectory

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from ports import free_port

QUEUE = "upgrades"


@activity.defn
async def step() -> int:
    return 1


@workflow.defn
class ThreeSteps:
    @workflow.run
    async def run(self) -> int:
        limit = timedelta(minutes=1)
        return sum(
            [await workflow.execute_activity(step, start_to_close_timeout=limit) for _ in range(3)]
        )


def workflows_a_second(count: int, at_once: int, *, durable: bool) -> float:
    port = free_port()
    with TemporaryDirectory(prefix="kratchet-temporal-") as folder:
        options = ["--headless", "--ip=127.0.0.1", f"--port={port}"]
        if durable:
            options += [f"--db-filename={folder}/db", "--sqlite-pragma=journal_mode=WAL"]
        server = subprocess.Popen(
            ["temporal", "server", "start-dev", *options, "--log-level=never"],
            env={
                "PATH": os.environ["PATH"],
                "HOME": folder,
                "TEMPORAL_VERSION_CHECK_DISABLED": "1",
            },
            stdout=subprocess.DEVNULL,
        )
        try:
            return asyncio.run(asyncio.wait_for(_run(f"127.0.0.1:{port}", count, at_once), 600))
        finally:
            server.kill()
            server.wait()


async def _run(address: str, count: int, at_once: int) -> float:
    client, places = await _connect(address), asyncio.Semaphore(at_once)

    async def complete(name: str) -> None:
        # It is slower with more in flight.
        async with places:
            started = await client.start_workflow(ThreeSteps.run, id=name, task_queue=QUEUE)
            assert await started.result() == 3

    runner = UnsandboxedWorkflowRunner()
    async with Worker(
        client, task_queue=QUEUE, workflows=[ThreeSteps], activities=[step], workflow_runner=runner
    ):
        await complete("warm-up")
        began = time.monotonic()
        await asyncio.gather(*(complete(f"w{n}") for n in range(count)))
        return count / (time.monotonic() - began)


async def _connect(address: str) -> Client:
    while True:
        with suppress(RuntimeError):
            return await Client.connect(address)
        await asyncio.sleep(0.2)
