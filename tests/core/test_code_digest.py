import numpy as np
import pytest

from beamsmith.core.code_digest import code_digest

PROGRAM = """
import functools, logging
import numpy as np
LIMIT, WEIGHTS, DROPS = 3, np.array([1.0, 2.0]), 10

@functools.cache
def helper(size, margin=0.5):
    logging.getLogger("mine").info("called")
    return [item + LIMIT for item in range(size)]

class Base:
    @property
    def scale(self):
        return 7

class Mine(Base):
    kinds = {"narrow", "wide"}

    def propose(self, state):
        return helper(state) @ WEIGHTS * self.scale
"""


def digest(program, values=None):
    scope = {"__name__": "notebook"}
    exec(program, scope)
    return code_digest(scope["Mine"], values)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("* self", "+ self"),
        ("item +", "item -"),
        ("= 3,", "= 4,"),
        ("2.0", "2.5"),
        ("0.5", "1"),
        ("7", "8"),
        ("wide", "w"),
    ],
)
def test_whatever_the_class_reaches_changes_its_name(old, new):
    assert digest(PROGRAM.replace(old, new)) != digest(PROGRAM)


def test_comments_and_the_rest_of_the_program_do_not():
    assert digest("# a remark\n" + PROGRAM.replace(", 10", ", 1000") + "print()") == digest(PROGRAM)


def test_values_count():
    assert digest(PROGRAM, {"a": np.ones(2000)}) != digest(PROGRAM, {"a": np.ones(2000) + (np.arange(2000) == 999)})
