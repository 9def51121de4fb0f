"""A study's folder: its configuration, and one record for each replicate that is done.

A record appears whole or not at all, and its name says which replicate it is. So a killed run
loses only the work in hand, and two runs of one replicate leave one record.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cdmjax.errors import InputError
from cdmjax.folders import PathLike, check_version, new_file
from cdmjax.studies.cells import Cell, digest
from cdmjax.version import VERSION

FORMAT_VERSION = 1

_MANIFEST = "study.json"


@dataclass(frozen=True)
class Folder:
    """A folder that belongs to one configuration."""

    path: Path
    fingerprint: str

    @classmethod
    def claim(cls, path: PathLike, configuration: dict[str, Any]) -> "Folder":
        """Start a folder for this configuration, or resume one that was started for it."""
        folder = Path(path)
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{path} is a file. Name a new folder for the study.")
        names = [entry.name for entry in folder.glob("[!.]*")]
        if not (folder / _MANIFEST).exists():
            if names:
                raise InputError(f"{path} holds {names[0]} and is no study. Name a new folder.")
            manifest = {"format_version": FORMAT_VERSION, "cdmjax": VERSION, "study": configuration}
            with new_file(folder / _MANIFEST) as draft:
                draft.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        if changes := list(_differences(stored_configuration(path), configuration, "")):
            raise InputError(
                f"{path} holds a different study: {'; '.join(changes[:5])}. "
                "Undo the change, or name a new folder."
            )
        return cls(folder, f"{digest(configuration):016x}")

    def done(self, cell: Cell) -> list[int]:
        """List the replicates of a cell that have a record."""
        files = self._records(cell).glob("[0-9]*.parquet")
        return sorted(int(file.stem) for file in files if file.stem.isdigit())

    def write(self, cell: Cell, replicate: int, record: pd.DataFrame) -> None:
        """Store a record, with its labels in every row."""
        table = pd.DataFrame(cell.labels | {"replicate": replicate}, record.index).join(record)
        table.attrs = {"format_version": FORMAT_VERSION, "study": self.fingerprint}
        with new_file(self._file(cell, replicate)) as draft:
            table.to_parquet(draft, index=False)

    def read(self, cell: Cell, replicate: int, columns: list[str]) -> pd.DataFrame:
        """Read a record back."""
        file = self._file(cell, replicate)
        try:
            table = pd.read_parquet(file, columns=columns)
        except ValueError as error:
            raise InputError(f"{file} is damaged. Delete it, and it is run again.") from error
        if table.attrs.get("study") != self.fingerprint:
            raise InputError(
                f"{file} comes from a different study. Delete it, and it is run again."
            )
        return table

    def _records(self, cell: Cell) -> Path:
        words = "_".join(f"{name}-{level}" for name, level in cell.labels.items())
        readable = re.sub(r"[^A-Za-z0-9._-]", "-", words)[:100].lstrip("._-") or "all"
        return self.path / "records" / f"{readable}_{digest(cell.labels) >> 32:08x}"

    def _file(self, cell: Cell, replicate: int) -> Path:
        return self._records(cell) / f"{replicate:05}.parquet"


def stored_configuration(path: PathLike) -> dict[str, Any]:
    """Read the configuration of a study's folder."""
    file = Path(path) / _MANIFEST
    if not file.is_file():
        raise InputError(f"{path} is not a study: it has no {_MANIFEST}.")
    try:
        manifest = dict(json.loads(file.read_text(encoding="utf-8")))
    except (TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged: {error}") from None
    check_version(file, manifest.get("format_version"), FORMAT_VERSION)
    return dict(manifest["study"])


def _differences(old: Any, new: Any, place: str) -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list) and dict in map(type, old + new):
        old, new = ({str(i + 1): part for i, part in enumerate(side)} for side in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{place}.{key}".lstrip("."))
    elif json.dumps(old) != json.dumps(new):
        was, now = ("unset" if side is None else json.dumps(side) for side in (old, new))
        yield f"{place} was {was} and is now {now}"
