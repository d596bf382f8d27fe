"""Reading and writing tables of text, as people and spreadsheets save them.

Nothing here knows what a table holds. The readers of recordings and of graphs are built from it.
"""
