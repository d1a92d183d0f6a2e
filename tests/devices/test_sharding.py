"""Jobs that are split over four CPU devices, and over two processes."""

import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from jax.sharding import AxisType, PartitionSpec

from tests.devices.jobs import JOBS, assert_shards_match, split

pytestmark = pytest.mark.devices


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=["auto", "explicit"])
@pytest.mark.parametrize("name", JOBS)
def test_a_split_job_equals_the_whole_one_and_gathers_nothing(name, axis_type):
    job, array = JOBS[name]
    parts = split(array, jax.devices("cpu"), axis_type)
    compiled = jax.jit(job).lower(parts).compile()
    expected = job(array)
    assert_shards_match(compiled(parts), expected)
    assert " all-gather(" not in compiled.as_text()
    assert_shards_match(job(parts), expected)


@pytest.mark.parametrize(
    "name", ["cues", "async cues", "queries", "pseudoinverse memories", "slopes of rnn pieces"]
)
def test_under_shard_map_each_device_works_alone(name):
    job, array = JOBS[name]
    parts, rows = split(array, jax.devices("cpu"), AxisType.Auto), PartitionSpec("rows")
    mapped = jax.shard_map(job, mesh=parts.sharding.mesh, in_specs=rows, out_specs=rows)
    compiled = jax.jit(mapped).lower(parts).compile()
    assert_shards_match(compiled(parts), job(array))
    assert " all-" not in compiled.as_text()


def test_two_processes_share_the_jobs():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command, root = (
        [sys.executable, "-m", "tests.devices.worker", address],
        Path(__file__).parents[2],
    )
    workers = [subprocess.Popen([*command, str(rank)], cwd=root) for rank in range(2)]
    try:
        assert [worker.wait(timeout=600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
