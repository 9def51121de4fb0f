"""A fit as users meet it: labelled draws, tables, a verdict, and files."""
