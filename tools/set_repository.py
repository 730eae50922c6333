"""Give the repository its public address: python -m tools.set_repository URL [--branch NAME]

This sets the book's launch buttons, every notebook's first cell, the package's metadata, and the
address in the README and on the welcome page.
"""

import argparse
import json
import re
from pathlib import Path

from tools.first_cell import OPENING, ROOT, first_cell, repository

PLACEHOLDER = "REPOSITORY_URL"


def set_repository(url: str, branch: str = "main", root: Path = ROOT) -> list[Path]:
    """Rewrite the files under ``root`` and return those that changed."""
    url = url.rstrip("/")
    if url.startswith("https://"):
        url = re.sub(r"^(https://git(?:hub|lab)\.com/.*)\.git$", r"\1", url)
    if not re.fullmatch(r"(https://[\w.:-]+|file://)(/[\w.:~%+-]+){2,}", url):
        raise ValueError(f"Expected an address like https://github.com/owner/name, got {url!r}.")
    if not re.fullmatch(r"\w[\w./-]*", branch):
        raise ValueError(f"{branch!r} is not the name of a branch.")
    old = repository(root)[0] or PLACEHOLDER

    def read(path: Path) -> str:
        return path.read_text(encoding="utf-8")

    config, project = root / "book" / "_config.yml", root / "pyproject.toml"
    text = re.sub(r'(osrbook_repository: )".*"', rf'\1"{url}"', read(config))
    new = {config: re.sub(r'(osrbook_branch: )".*"', rf'\1"{branch}"', text)}
    text, found = re.subn(r'(?m)^Repository = ".*"', f'Repository = "{url}"', read(project))
    new[project] = text if found else f'{text}\n[project.urls]\nRepository = "{url}"\n'
    for path in (root / "README.md", root / "book" / "index.md"):
        if path.exists():
            new[path] = read(path).replace(old, url)
    for path in (root / "book").rglob("*.ipynb"):
        if {"_build", ".ipynb_checkpoints"}.isdisjoint(path.relative_to(root).parts):
            notebook = json.loads(read(path))
            for cell in notebook["cells"]:
                if "".join(cell["source"]).startswith(OPENING):
                    cell["source"] = first_cell(url, branch).splitlines(keepends=True)
                    new[path] = json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"

    changed = [path for path, text in new.items() if text != read(path)]
    for path in changed:  # nothing is written until every file has been read
        path.write_text(new[path], encoding="utf-8", newline="\n")
    return changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="such as https://github.com/owner/name")
    parser.add_argument("--branch", default="main")
    args = parser.parse_args()
    try:
        changed = set_repository(args.url, args.branch)
    except ValueError as error:
        parser.error(str(error))
    print(f"Changed {len(changed)} files. Commit them and rebuild the book.")


if __name__ == "__main__":
    main()
