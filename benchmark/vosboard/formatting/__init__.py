"""Tables to text: for the terminal, CSV, JSON, Markdown and LaTeX. It computes no score.

A layout arranges a `Table` as `FormattedTable`s, and a writer adds one format's markup.
`formats` has the registry of each, and imports no NumPy.
"""
