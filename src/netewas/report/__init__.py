"""Turns the sections that an analysis supplies into a page, a notebook's view or text."""
