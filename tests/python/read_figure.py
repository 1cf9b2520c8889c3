"""Prints the text of a figure in SVG or PDF."""

import sys
from xml.etree import ElementTree

import pypdf

if sys.argv[1].lower().endswith(".pdf"):
    (page,) = pypdf.PdfReader(sys.argv[1], strict=True).pages
    print(page.extract_text())
else:
    print(*ElementTree.parse(sys.argv[1]).getroot().itertext())
