"""Figures, and the self-contained HTML pages that show them.

`style` makes and saves every figure, and `page` renders every page, with users' text escaped. The other modules lay out
one kind of figure or page each, from results that are already computed.
"""
