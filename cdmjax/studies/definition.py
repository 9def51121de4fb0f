"""Read a study from a file or a dictionary, and check all of it before any work."""

import itertools
import json
import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cdmjax.errors import InputError
from cdmjax.simulation.population import Sample
from cdmjax.studies.cells import Cell, digest, read_fitted, read_population
from cdmjax.studies.fingerprints import fingerprint
from cdmjax.studies.metrics import METRICS, RECORD_COLUMNS, Metric
from cdmjax.studies.schema import Condition, Section, resolve, spell

type StudySource = str | os.PathLike[str] | Mapping[str, Any]
type Generator = Callable[..., Sample]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

_KEYS = ("seed", "replicates", "factors", "generate", "fit", "metrics", "published")
_LEVELS = (
    "a list of different numbers, or of different texts "
    "(to vary a list or a table, name its levels and choose with { by = ... })"
)
_RESERVED = (*RECORD_COLUMNS, "se", "fit", "replicate", "item", "term")


@dataclass(frozen=True)
class Study:
    """A checked study."""

    cells: tuple[Cell, ...]
    replicates: int
    metrics: tuple[str, ...]
    own_metrics: Mapping[str, Metric]
    published: Path | None
    configuration: dict[str, Any]
    """All that decides the records, as JSON values. It leaves out the number of replicates."""

    def only(self, wanted: Mapping[str, object]) -> list[Cell]:
        """Pick the cells with the wanted levels."""
        cells = list(self.cells)
        Section.of(wanted, "--only", list(cells[0].labels))
        for name, level in wanted.items():
            levels = list(dict.fromkeys(spell(cell.labels[name]) for cell in cells))
            if spell(level) not in levels:
                raise InputError(f"--only: {name} is one of {', '.join(levels)}, not {level}.")
            cells = [cell for cell in cells if spell(cell.labels[name]) == spell(level)]
        return cells


def read_study(
    source: StudySource,
    generator: Generator | None = None,
    metrics: Mapping[str, Metric] | None = None,
) -> Study:
    """Read a built-in study by its name, a TOML file, or the same as a dictionary."""
    values, place, folder = _load(source)
    top = Section.of(values, place, _KEYS)
    conditions = _conditions(top)
    fits = top.get("fit", {})
    fits = fits if isinstance(fits, list) else [fits]
    seed, cells, used = top.count("seed", 0, 0), [], set[str]()
    for condition in conditions:
        if generator is None:
            generate = resolve(top.get("generate"), condition, used, f"{place}: generate")
            origin: Any = read_population(generate, f"{place}: generate")
        else:
            every_factor = {name: f"{{{name}}}" for name in condition}
            generate = resolve(top.get("generate", every_factor), condition, used, "generate")
            origin = partial(generator, **generate)
        for table in fits:
            fitted = read_fitted(resolve(table, condition, used, f"{place}: fit"), f"{place}: fit")
            labels = condition | ({"fit": fitted.name} if len(fits) > 1 else {})
            cells.append(Cell(labels, origin, fitted, seed, json.dumps(generate, sort_keys=True)))
    if not fits or len({digest(cell.labels) for cell in cells}) < len(cells):
        raise InputError(f"{place}: give one or more [[fit]] tables, each with its own name.")
    if unused := [name for name in conditions[0] if name not in used]:
        raise InputError(
            f"{place}: nothing depends on the factor '{unused[0]}'. "
            f'Write "{{{unused[0]}}}" where its level belongs.'
        )

    chosen = top.get("metrics", list(METRICS))
    if not isinstance(chosen, list) or not all(isinstance(name, str) for name in chosen):
        raise top.error("metrics", "a list of names")
    Section.of(dict.fromkeys(chosen), f"{place}: metrics", METRICS)
    published = folder / str(top.get("published")) if "published" in top.values else None
    if published is not None and not published.is_file():
        raise InputError(f"{place}: published names {published}, and there is no such file.")
    kept = {key: value for key, value in values.items() if key not in ("replicates", "published")}
    code: dict[str, Callable[..., Any]] = {"generator": generator} if generator else {}
    code |= {f"metric {name}": metric for name, metric in (metrics or {}).items()}
    kept |= {"seed": seed} | (
        {"code": {k: fingerprint(f) for k, f in code.items()}} if code else {}
    )
    configuration = json.loads(json.dumps(kept, default=lambda array: array.tolist()))
    replicates = top.count("replicates", 1, 100)
    return Study(tuple(cells), replicates, tuple(chosen), metrics or {}, published, configuration)


def _load(source: StudySource) -> tuple[Mapping[str, Any], str, Path]:
    if isinstance(source, Mapping):
        return source, "The study", Path()
    path = BUILT_IN.get(str(source), Path(source))
    if not path.is_file():
        raise InputError(f"{source} is no file, nor a built-in study: {', '.join(BUILT_IN)}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), str(source), path.parent
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not TOML in UTF-8: {error}") from None


def _conditions(top: Section) -> list[Condition]:
    given = top.get("factors", {})
    factors = Section.of(given, f"{top.place}: factors", given)
    levels = []
    for name in factors.values:
        if name in _RESERVED:
            raise InputError(f"{factors.place}: '{name}' names a column of the results. Rename it.")
        values = resolve(factors.get(name), {}, set(), f"{factors.place}.{name}")
        values = values if isinstance(values, list) else [values]
        kinds = {float if type(value) is int else type(value) for value in values}
        if len(kinds) != 1 or not kinds <= {float, str, bool} or len(set(values)) < len(values):
            raise factors.error(name, _LEVELS)
        # One type for all levels, so that every record has the same columns.
        levels.append(list(map(float, values)) if float in map(type, values) else values)
    return [dict(zip(given, chosen, strict=True)) for chosen in itertools.product(*levels)]
