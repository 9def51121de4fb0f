"""JAX's cache of compiled programs on disk. Only the command and its workers turn it on."""

import jax
from platformdirs import user_cache_path


def enable_cache() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX was given another."""
    if jax.config.jax_compilation_cache_dir is None:
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("cdmjax")))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
