"""What every part of the library uses: inputs, JAX, sharding and scale."""
