"""Sphinx settings."""

import re
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import sklearn_icl

project = "sklearn_icl"
release = sklearn_icl.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "results"]
templates_path = ["_templates"]
default_role = "literal"
myst_heading_anchors = 3

autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False

GALLERY_ORDER = [
    *["route_sentences", "digits_from_few_labels", "labelling_loop", "digits_episodes"],
    *["few_shot_table", "group_history", "narrowing_interval", "months_ahead"],
    *["grid_search", "diagnostics", "own_network", "dask_cluster"],
    *["attention_maps", "induction_head"],
]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"(?<!route_sentences)\.py$",  # that one downloads a model
    "within_subsection_order": ExplicitOrder([f"{name}.py" for name in GALLERY_ORDER]),
    "default_thumb_file": str(Path(__file__).parent / "diagrams" / "overview.png"),
    "abort_on_example_error": True,
    "download_all_examples": False,
    "write_computation_times": False,
    "show_signature": False,
}

html_theme = "furo"
html_title = project
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["wide.css"]


def link_to_gallery(app, docname, source):
    """Pages link to an example's file, so that they also work when read in the repository."""
    source[0] = re.sub(r"\]\(\.\./examples/(\w+)\.py\)", r"](gallery/\1.rst)", source[0])


def setup(app):
    app.connect("source-read", link_to_gallery)
