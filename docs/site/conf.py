"""Sphinx's settings. The site is static files, and loads nothing from another host."""

from __future__ import annotations

from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.nodes import make_refnode

project = html_title = "Sampan"
extensions = ["myst_parser"]
myst_heading_anchors = 3
default_role = "py:obj"
smartquotes = False  # Docstrings quote strings that readers will type.
html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
# Summaries are fetched, which a browser refuses when the site is opened as files.
html_show_search_summary = False
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
toc_object_entries_show_parents = "hide"


def link_short_name(
    app: Sphinx, env: BuildEnvironment, node: pending_xref, text: nodes.Element
) -> nodes.reference | None:
    """Link a name that a docstring gives without its module to the nearest one that ends so."""
    objects, home = env.domains["py"].objects, node.get("py:module") or ""
    found = [name for name in objects if name.endswith(f".{node['reftarget']}")]
    found = [name for name in found if name.startswith(home)] or found
    found = [name for name in found if name.count(".") == 1] or found
    # Among several there is no telling which is meant, unless only one is not a method.
    found = [name for name in found if objects[name].objtype != "method"] or found
    if node["refdomain"] != "py" or len(found) != 1:
        return None
    target = objects[found[0]]
    return make_refnode(app.builder, node["refdoc"], target.docname, target.node_id, text)


def setup(app: Sphinx) -> None:
    """Add the hook above."""
    app.connect("missing-reference", link_short_name)
