"""A way to compile helpers that leaves optimising them, and making machine code, to the kernel that calls them.

numba does both for every function together with all that it calls. So a helper that is five calls deep goes
through LLVM six times, although only the kernel's machine code ever runs.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# They look for closures and for expressions of whole arrays, and no helper has either.
_NEEDLESS_PASSES = {"InlineClosureLikes", "NopythonRewrites"}


class _LinkedOnly(JITCodeLibrary):  # type: ignore[misc]
    """Holds a helper's LLVM code for its callers to link in."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> "_LinkedOnly":
        return self

    def set_env(self, name: str, environment: object) -> None:
        """Stand in for the code generator, since there is no machine code to tell of Python objects."""


class HelperCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, library: None, *others: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *others)

    def define_pipelines(self) -> list[Any]:
        pipelines: list[Any] = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _NEEDLESS_PASSES]
        return pipelines
