"""The manual as HTML. From the repository's root: sphinx-build -W -c docs . build/manual"""

import re

from docutils import nodes
from latex2mathml.converter import convert
from pygments.lexers.special import TextLexer

project = "semicvx"
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/*.md", "docs/*.rst", "notebooks/README.md"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

default_role = "py:obj"
add_module_names = False
autodoc_default_options = {"members": True}
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]
strip_signature_backslash = True  # keeps the underscore of fitted attributes
napoleon_attr_annotations = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_math_renderer = "mathml"
html_show_copyright = False
html_static_path = html_css_files = ["manual.css"]


def add_contents(_app, name, source):
    """The README's table of pages is the table of contents, so a page that it omits fails the build."""
    if name == root_doc:
        pages = re.findall(r"^\| \[[^]]+\]\(([\w/-]+)\.\w+\)", source[0], re.MULTILINE)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *pages, "```"])


def write_mathml(translator, node):
    """Browsers typeset MathML themselves, so the pages need no script from a network."""
    display = "block" if isinstance(node, nodes.math_block) else "inline"
    translator.body.append(convert(node.astext(), display=display))
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", add_contents)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.add_lexer("output", TextLexer)
