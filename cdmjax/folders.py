"""Write files and folders whole or not at all, and never over something unasked."""

import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from cdmjax.errors import InputError

type PathLike = str | os.PathLike[str]


def check_target(path: PathLike, ours: Collection[str], *, overwrite: bool) -> Path:
    """Refuse a place that `new_folder` could not, or should not, write to.

    Even with `overwrite`, a folder is replaced only if it holds nothing but the files `ours`.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file. Name a new folder for the results.")
    if target == Path.cwd():
        raise InputError(f"{path} is the current folder. Name a new folder for the results.")
    present = sorted(entry.name for entry in target.iterdir()) if target.exists() else []
    if foreign := [name for name in present if name not in ours]:
        raise InputError(
            f"{path} holds {foreign[0]}, which this would not write, so it is left as it is. "
            "Name a new folder for the results."
        )
    if present and not overwrite:
        raise InputError(
            f"{path} already holds results. Name a new folder, or pass --overwrite "
            "(overwrite=True in Python) to replace them."
        )
    parent = next(folder for folder in target.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(
            f"{path} cannot be written, since {parent} is no folder that you can write to."
        )
    return target


@contextmanager
def new_folder(path: PathLike, ours: Collection[str], *, overwrite: bool) -> Iterator[Path]:
    """Give a hidden folder to fill, which takes the name `path` only once it is complete."""
    target = check_target(path, ours, overwrite=overwrite)
    draft = _draft_of(target)
    former = draft.with_suffix(".replaced")
    draft.mkdir(parents=True)
    try:
        yield draft
        check_target(path, ours, overwrite=overwrite)  # another run may have finished meanwhile
        if target.exists():
            target.rename(former)
        draft.rename(target)
    finally:
        if former.exists() and not target.exists():
            former.rename(target)
        for leftover in draft, former:
            shutil.rmtree(leftover, ignore_errors=True)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Give a hidden file to fill, which replaces `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_version(file: Path, found: int | None, newest: int) -> None:
    """Refuse a stored file that is not ours, or comes from a later release."""
    if found is None:
        raise InputError(f"{file} was not written by cdmjax.")
    if found > newest:
        raise InputError(
            f"{file} has format version {found}, and this cdmjax reads up to {newest}. "
            "Upgrade cdmjax."
        )


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
