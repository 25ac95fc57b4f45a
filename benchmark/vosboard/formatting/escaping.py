"""Escaping of untrusted text, such as method and file names, for each output format."""

import re
import unicodedata

# Control characters, line separators, bidirectional overrides, surrogates and noncharacters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Markup characters, and those that trigger an autolink or a `:name:` emoji.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~$!#@:]|&(?=#|\w+;)|(?<=www)\.", re.IGNORECASE)

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # In braces, so that a preceding `\\` or rule doesn't parse them as its argument.
    **{char: f"{{{char}}}" for char in "[]*`"},
    **{
        char: f"$\\{name}$"
        for char, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)
    },
    **{char: f"{{\\{name}}}" for char, name in zip("øØłŁı", "oOlLi", strict=True)},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "ß": r"{\ss}",
    "æ": r"{\ae}",
    "Æ": r"{\AE}",
    "œ": r"{\oe}",
    "–": "--",
    "—": "---",
    "‘": "{`}",
    "’": "'",
    "“": "{``}",
    "”": "''",
    "×": r"$\times$",
    "±": r"$\pm$",
    "✓": r"$\surd$",
    "✔": r"$\surd$",
    "✗": r"$\times$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
    "→": r"$\rightarrow$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "−": "$-$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def to_single_line(text: str) -> str:
    """Replace line breaks by spaces, and other control characters by U+FFFD."""
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "\ufffd", text)


def escape_csv(text: str) -> str:
    """Prefix a quote to text that a spreadsheet would evaluate as a formula."""
    line = to_single_line(text)
    return f"'{line}" if line.lstrip().startswith(("=", "+", "-", "@")) else line


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", to_single_line(text))


def escape_latex(text: str) -> str:
    """Return ASCII that pdfLaTeX typesets with no package, or else a character's code point."""
    return "".join(map(_escape_latex_character, unicodedata.normalize("NFC", to_single_line(text))))


def is_latex_compatible(text: str) -> bool:
    return "{[}U+" not in escape_latex(text)


def _escape_latex_character(char: str) -> str:
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    decomposed = unicodedata.normalize("NFKD", char)
    if decomposed.isascii():
        return escape_latex(decomposed)
    if (
        len(decomposed) == 2
        and decomposed[0].isascii()
        and decomposed[0].isalpha()
        and decomposed[1] in _ACCENTS
    ):
        return f"\\{_ACCENTS[decomposed[1]]}{{{decomposed[0]}}}"
    return f"{{[}}U+{ord(char):04X}{{]}}"
