"""Write numpy-functions.md from the dispatch table: python docs/list_functions.py"""

import itertools
import textwrap
from pathlib import Path

from tracer.arrays.dispatch import supported_functions

PAGE = Path(__file__).with_name("numpy-functions.md")
HEAD = """# NumPy functions on traced arrays

`python docs/list_functions.py` generates this page from the dispatch table. Any other function raises a
`TraceError` that names it, unless nothing traced is among its arguments.

Every elementwise ufunc works, with `out=`, `where=`, `dtype=`, `reduce`, `accumulate` and `outer`. `at` works for
`add`, `subtract`, `multiply`, `maximum` and `minimum`. The ufuncs of `scipy.special` work where
`jax.scipy.special` has them. An ndarray method works if the function of its name does, except that the shape of an
argument cannot be changed in place. `np.r_` and `np.c_` work too.
"""


def page():
    names = sorted(f"numpy.{name}".rpartition(".")[::2] for name in supported_functions())
    sections = [HEAD]
    for module, group in itertools.groupby(names, key=lambda pair: pair[0]):
        sections.append(f"## {module}\n\n" + textwrap.fill(", ".join(f"`{name}`" for _, name in group), 116) + "\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
