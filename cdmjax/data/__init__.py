"""Files and data frames in, validated arrays out. Nothing here needs JAX."""

# The containers are used by layers that must not pay for importing pandas.
__lazy_modules__ = ["cdmjax.data.qmatrix", "cdmjax.data.responses", "cdmjax.data.writing"]

from cdmjax.data.containers import Covariates, Data, QMatrix
from cdmjax.data.qmatrix import read_q
from cdmjax.data.responses import read
from cdmjax.data.writing import write_table

__all__ = ["Covariates", "Data", "QMatrix", "read", "read_q", "write_table"]
