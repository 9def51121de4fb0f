from pathlib import Path


def save(folder: Path, text: str, name: str = "responses.csv") -> Path:
    """Write text to a file, byte for byte."""
    path = folder / name
    path.write_bytes(text.encode())
    return path
