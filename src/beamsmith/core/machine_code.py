"""How Numba compiles a kernel, with less work than it would do by itself."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from copy import copy
from functools import cache
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from beamsmith.core.collector import collector_paused
from beamsmith.core.kernel_cache import KernelCache

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz", "afn"},
}
# Passes that speed up array expressions and comprehensions, which a kernel that cannot allocate does not have.
_FOR_NEW_ARRAYS = ("inline_closure_likes", "nopython_rewrites")


class CalledByPython(CPUDispatcher):  # type: ignore[misc]
    """Machine code for each set of argument types, cached on disk."""

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function, {}, _OPTIONS, _Compiler)
        with suppress(RuntimeError):  # Numba found no writable folder
            self._cache = KernelCache(function, source)

    @collector_paused()
    def compile(self, signature: Any) -> Any:
        is_cached = isinstance(self._cache, KernelCache)
        with global_compiler_lock, self._cache.turn_at(signature, self.targetctx) if is_cached else nullcontext():
            return super().compile(signature)

    def _compilation_chain_init_hook(self) -> None:
        """Numba would search every installed package for extensions here. It does so anyway if it must compile."""


class CalledByKernels(CPUDispatcher):  # type: ignore[misc]
    """Intermediate code, which is optimised and turned into machine code only as a part of each caller."""

    def __init__(self, function: Callable[..., Any], counts_references: bool) -> None:
        super().__init__(function, {}, _OPTIONS | {"no_cpython_wrapper": True, "_nrt": counts_references}, _Compiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Numba would compile the function anew for each literal, and for each width of integer."""
        plain = map(types.unliteral, arguments)
        wide = tuple(types.int64 if kind in types.signed_domain else kind for kind in plain)
        return super().get_call_template(wide, keywords)


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """Machine code that calls only its own copies of other kernels.

    Numba marks such copies weak, and a call then goes to whichever copy the process met first. Each may order its sums
    in its own way, so a run that compiles would round differently from one that loads the cache.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """Code that callers copy. LLVM makes no machine code of a function that is marked as available elsewhere."""

    def _optimize_final_module(self) -> None:
        self._shared_module = self._final_module.clone()
        for own, shared in zip(self._final_module.functions, self._shared_module.functions, strict=True):
            if not own.is_declaration:
                own.linkage, shared.linkage = "available_externally", "linkonce_odr"


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        state = self.state
        library = _Part if state.flags.no_cpython_wrapper else _Whole
        state.library = library(state.targetctx.codegen(), function.__qualname__)
        state.library.enable_object_caching()
        state.typingctx = _remembering(state.typingctx)
        return super().compile_extra(function)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        if not self.state.flags.nrt:
            pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _FOR_NEW_ARRAYS]
            pipeline.finalize()
        return [pipeline]


def _remembering(typing: Any) -> Any:
    """Return a typing context that works out each call's types once. Numba would do so for every `+`, several times."""
    remembered = cache(lambda function, arguments: typing.resolve_function_type(function, arguments, {}))

    def resolve(function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not isinstance(function, types.Type):
            return typing.resolve_function_type(function, arguments, keywords)
        return remembered(function, tuple(arguments))

    own = copy(typing)
    own.resolve_function_type = resolve
    return own
