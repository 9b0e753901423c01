"""Who takes part: ours, the fair rivals, the registry's other learners, and the user's own code."""

import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias

import beamsmith
from beamsmith.core.checkpoints import fingerprint
from beamsmith.core.code_digest import code_digest
from beamsmith.core.errors import BeamsmithError, InputError
from beamsmith.core.files import reading
from beamsmith.learn.registry import LEARNERS, Learner, find_learner

Task: TypeAlias = Literal["codebook", "prediction"]
Role: TypeAlias = Literal["yours", "ours", "built in", "fair rival"]
Entry: TypeAlias = str | Learner | Callable[..., Any]

_PACKAGE = Path(beamsmith.__file__).parent


@dataclass(frozen=True)
class Script:
    """What a worker needs to find an entrant, wherever it was started: the `folder`, and the `text` of any file."""

    folder: str = ""
    text: bytes | None = None


@dataclass(frozen=True, eq=False)
class Entrant:
    """`source` is a built-in name, "FILE.py:NAME", "MODULE:NAME", or the thing itself. `code` changes when it does."""

    name: str
    task: Task
    role: Role
    source: Entry
    sees: str = "reports"
    code: str = ""
    script: Script = field(default_factory=Script)


_STANDING = (
    Entrant("beamsmith", "codebook", "ours", "probe"),
    Entrant("Widened beams", "codebook", "fair rival", "widened", "true hardware"),
    Entrant("Best steering beams", "codebook", "fair rival", "steering_best", "true channels"),
    Entrant("beamsmith", "prediction", "ours", "probe"),
    Entrant("All DFT beams", "prediction", "fair rival", "steering_all", "true hardware"),
    Entrant("Wide beams, then children", "prediction", "fair rival", "two_level", "true channels"),
)


def chosen_entrants(learners: Sequence[Entry], predictors: Sequence[Entry]) -> list[Entrant]:
    """Return these, with ours and the fair rivals of each task that has an entry, or of both if neither has."""
    named = [_entrant(entry, "codebook") for entry in learners if entry != "probe"]
    named += [_entrant(entry, "prediction") for entry in predictors if entry != "probe"]
    entered = {"codebook": learners or not predictors, "prediction": predictors or not learners}
    entrants = [*named, *(entrant for entrant in _STANDING if entered[entrant.task])]
    keys = [(entrant.task, entrant.name) for entrant in entrants]
    if repeated := [name for task, name in keys if keys.count((task, name)) > 1]:
        raise InputError(f"two entrants are called {repeated[0]!r}; write LABEL=FILE.py:NAME to tell them apart")
    return entrants


def _entrant(entry: Entry, task: Task) -> Entrant:
    role: Role = "yours"
    label = ""
    if isinstance(entry, str) and ":" not in entry:
        known = list(LEARNERS) if task == "codebook" else ["probe"]
        if entry not in known:
            raise InputError(f"unknown entrant {entry!r}; write FILE.py:NAME or MODULE:NAME, or {', '.join(known)}")
        role = "built in"
    elif isinstance(entry, str) and not Path(entry.rpartition(":")[0]).is_file():
        label, _, entry = entry.rpartition("=")
    with entered_code(entry, script := _script(entry)) as found:
        if isinstance(found, Learner) and task == "codebook":
            learner, function = find_learner(found), found.learn
            name, sees = learner.label, "reports" if learner.link is None else "reports and link feedback"
        elif callable(found):
            function, sees = found, "reports"
            name = entry.rpartition(":")[2] if isinstance(entry, str) else getattr(found, "__name__", "yours")
        else:
            raise InputError(f"{entry}: must be a function or class that takes (radio, beams, bits, rng, run)")
        definition: Any = getattr(function, "func", function)  # a partial belongs to no package
        code = code_digest(definition, function) if role == "yours" else ""
    return Entrant(label or name, task, role, entry, sees, code, script)


def _script(entry: Entry) -> Script:
    if not (isinstance(entry, str) and (place := entry.rpartition(":")[0]).endswith(".py")):
        return Script(str(Path.cwd()))
    with reading(place, "a Python file") as file:
        return Script(str(file.resolve().parent), file.read_bytes())


@contextmanager
def entered_code(source: Entry, script: Script) -> Iterator[Any]:
    """Yield what `source` names. Its neighbours can be imported during the block, and it prints to standard error.

    A file is run afresh each time, so that no run inherits another's global variables.
    """
    with redirect_stdout(sys.stderr):
        if not isinstance(source, str) or source in LEARNERS:
            yield LEARNERS[source] if isinstance(source, str) else source
            return
        sys.path.insert(0, script.folder)
        try:
            yield _load(source, script)
        finally:
            sys.path.remove(script.folder)


def _load(source: str, script: Script) -> Any:
    place, _, name = source.rpartition(":")
    try:
        if script.text is None:
            return pkgutil.resolve_name(source)
        module = ModuleType(f"entrant_{fingerprint(place)}")
        module.__file__, sys.modules[module.__name__] = str(Path(script.folder, Path(place).name)), module
        exec(compile(script.text, place, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"{source}: cannot be loaded: {describe_failure(error)}") from error
    if not hasattr(module, name):
        raise InputError(f"{place}: defines nothing called {name!r}")
    return getattr(module, name)


def describe_failure(error: BaseException) -> str:
    """Say in one line what went wrong, and where in the user's own code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<frozen", str(_PACKAGE), sys.prefix + "/lib", sys.base_prefix + "/lib"))
    ]
    cause = str(error) if isinstance(error, BeamsmithError) else f"{type(error).__name__}: {error}"
    where = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return " ".join(cause.split()) + where
