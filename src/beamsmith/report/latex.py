"""Tables for a paper."""

import re
from collections.abc import Sequence

# pdfLaTeX stops at a Greek letter in text, and methods are often named with one.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_SPECIAL = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"[": "{[}", "*": "{*}", "−": "$-$"}  # the first two would be read as part of the \\ before them
    | {letter: rf"$\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)}
)


def as_text(text: str) -> str:
    r"""Return LaTeX that prints this text.

    >>> print(as_text(r"50% of α_b -- \input{x}"))
    50\% of $\alpha$\_b -{}- \textbackslash{}input\{x\}
    """
    printable = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", printable.translate(_SPECIAL))


def tabular(header: Sequence[str], groups: Sequence[tuple[str, Sequence[Sequence[str]]]]) -> str:
    """Return a `tabular` that needs no package, with each group of rows under its title. Every cell is plain text."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(as_text, cells)) + r" \\"

    lines = [r"{\footnotesize\setlength{\tabcolsep}{3pt}%"]  # so that it fits across a journal's two columns
    lines += [rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}", r"\hline", line(header)]
    for title, rows in groups:
        lines += [r"\hline", rf"\multicolumn{{{len(header)}}}{{l}}{{\textit{{{as_text(title)}}}}} \\", *map(line, rows)]
    return "\n".join([*lines, r"\hline", r"\end{tabular}}", ""])
