import os
from pathlib import Path

# Commands under test share compiled programs, and leave the user's own cache alone.
CACHE = Path(__file__).resolve().parents[1] / ".pytest_cache" / "jax"
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE))
