"""Hooks for MkDocs, which add the README, the changelog and the API reference to the site.

The navigation follows the README's table of pages, so no list of them is kept here.
"""

import re
from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
#: Each gets a page, with the docstrings of the names in its ``__all__``.
MODULES = ["netewas"] + [
    f"netewas.{name}" for name in ("io", "plot", "sklearn", "simulate", "baselines", "validate")
]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {"index.md": _moved("README.md"), "CHANGELOG.md": _moved("CHANGELOG.md")}
    references = {module: f"reference/{module}.md" for module in MODULES}
    pages |= {page: _reference(module) for module, page in references.items()}
    listed = re.findall(r"\]\(([\w-]+\.md)", pages["index.md"].partition("\n## Manual")[2])
    written = sorted(file.src_uri for file in files.documentation_pages())
    ordered = dict.fromkeys(page for page in listed + written if page in written)
    config.nav = [
        {"Home": "index.md"},
        *ordered,
        {"Reference": [{module: page} for module, page in references.items()]},
        "CHANGELOG.md",
    ]
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return markdown.replace("](../README.md", "](index.md").replace("](../CHANGELOG", "](CHANGELOG")


def _moved(name: str) -> str:
    """A page from the root of the repository, with its links as they are from within docs/."""
    return (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")


def _reference(module: str) -> str:
    """Each name is given with the module that defines it, since lazy imports hide that."""
    package = import_module(module)
    objects = [getattr(package, name) for name in package.__all__]
    paths = [f"{own.__module__}.{own.__name__}" for own in objects if callable(own)]
    return f"# {module}\n\n" + "".join(f"::: {path}\n\n" for path in paths)
