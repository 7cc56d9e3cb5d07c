"""Run the notebooks from top to bottom, and fail if a cell raises or warns.

python notebooks/run.py             run them all, and change nothing
python notebooks/run.py --write     store their new outputs as well
"""

import argparse
import base64
import io
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

FOLDER = Path(__file__).resolve().parent
MOST_BYTES = 400_000


def executed(path: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": str(path.parent)}}
    NotebookClient(notebook, timeout=600, record_timing=False, resources=resources).execute()
    notebook.metadata.language_info = {"name": "python"}
    for output in outputs_of(notebook):
        if "image/png" in output.get("data", ()):
            output.data["image/png"] = with_palette(output.data["image/png"])
    return notebook


def outputs_of(notebook: nbformat.NotebookNode) -> list[nbformat.NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def with_palette(encoded: str) -> str:
    """A PNG of 256 colours, which is far smaller and looks the same."""
    image, buffer = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(buffer, "png", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


def faults(notebook: nbformat.NotebookNode) -> list[str]:
    """What should not be shown to a reader or committed."""
    found = [f"it warns: {x.text}" for x in outputs_of(notebook) if x.get("name") == "stderr"]
    text = nbformat.writes(notebook)
    found += [f"it shows the path {path}" for path in (FOLDER.parent, sys.prefix) if f"{path}/" in text]
    if len(text) > MOST_BYTES:
        found.append(f"it takes {len(text):,} bytes, and the limit is {MOST_BYTES:,}")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("notebooks", nargs="*", type=Path, default=sorted(FOLDER.glob("*.ipynb")))
    parser.add_argument("--write", action="store_true")
    arguments, status = parser.parse_args(), 0
    for path in arguments.notebooks:
        notebook = executed(path)
        problems = faults(notebook)
        print(f"{path.name}: {'; '.join(problems) or 'ran'}")
        if problems:
            status = 1
        elif arguments.write:
            nbformat.write(notebook, path)
    return status


if __name__ == "__main__":
    sys.exit(main())
