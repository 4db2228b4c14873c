"""The syntax tree of a program, and errors that name a line."""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

from openqasm3 import ast, parser

from blocks.interop.text_files import without_comments

_PARSING = threading.Lock()  # Standard error is the whole process's.


class LineError(Exception):
    """A mistake in a program. Its message starts with the line."""


def parse(text: str) -> list[Any]:
    """The statements of a program."""
    if not without_comments(text).strip():  # The parser fails on that.
        return []
    try:
        with _PARSING, contextlib.redirect_stderr(io.StringIO()):  # The parser also prints what it raises.
            return parser.parse(text).statements
    except parser.QASM3ParsingError as error:
        for cause in getattr(error.__cause__, "args", ()):
            if token := getattr(cause, "offendingToken", None):
                found = "end of the text" if token.text == "<EOF>" else repr(token.text)
                raise LineError(f"line {token.line}: unexpected {found}") from None
        message = str(error).partition(": ")[2] if error.line else error
        raise LineError(f"line {error.line or 1}: {message}") from None


@contextlib.contextmanager
def located(node: ast.QASMNode) -> Iterator[None]:
    """Gives the node's line to a mistake that has none yet."""
    try:
        yield
    except (ValueError, TypeError, ArithmeticError) as error:
        raise LineError(f"line {line_of(node)}: {error}") from error


def line_of(node: Any) -> int:
    return int(node.span.start_line)


_DESCRIPTIONS = {
    "ArrayLiteral": "an array",
    "ArrayType": "an array",
    "CalibrationDefinition": "`defcal`",
    "CalibrationGrammarDeclaration": "`defcalgrammar`",
    "CalibrationStatement": "`cal`",
    "ExternDeclaration": "`extern`",
    "Pragma": "a pragma, which could change the program's meaning,",
    "QuantumCallExpression": "a measurement other than `measure`",
    "SizeOf": "`sizeof`",
    "SubroutineDefinition": "a subroutine (`def`)",
}


def unsupported(node: ast.QASMNode) -> ValueError:
    name = type(node).__name__
    return ValueError(f"{_DESCRIPTIONS.get(name, name)} is not supported")
