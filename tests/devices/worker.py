"""One of two processes that share jobs over loopback: `worker ADDRESS RANK`."""

import sys

import jax
from jax.sharding import AxisType

from tests.devices.jobs import JOBS, assert_shards_match, split

if __name__ == "__main__":
    address, rank = sys.argv[1:]
    jax.config.update("jax_platforms", "cpu")
    jax.distributed.initialize(
        address,
        num_processes=2,
        process_id=int(rank),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    assert (jax.device_count(), jax.local_device_count()) == (2, 1)
    for name in "cues", "hebb memories", "hebb patterns", "trials", "fir recordings":
        job, array = JOBS[name]
        assert_shards_match(job(split(array, jax.devices(), AxisType.Auto)), job(array))
