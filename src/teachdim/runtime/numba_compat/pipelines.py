"""Compiler pipelines that optimize and emit each kernel once, with all its subroutines."""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.cpu import CPUTargetOptions
from numba.core.typed_passes import IRLegalization, NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from teachdim.runtime.numba_compat.cache import KernelCache
from teachdim.runtime.numba_compat.lowering import RegisterLoweringPass
from teachdim.runtime.numba_compat.tuple_references import get_parameter_type

_njit: Any = numba.njit  # its type stub lacks the private options
# Without the runtime (`_nrt`) a kernel cannot allocate, and in return counts no references to its arrays.
_KERNEL_OPTIONS: dict[str, Any] = {"no_cfunc_wrapper": True, "_nrt": False}
_SUBROUTINE_OPTIONS = _KERNEL_OPTIONS | {"no_cpython_wrapper": True}
if not all(hasattr(CPUTargetOptions, option) for option in _SUBROUTINE_OPTIONS):
    raise ImportError(f"Numba {numba.__version__} lacks one of the options {list(_SUBROUTINE_OPTIONS)}.")
# These inline closures, fuse array expressions and release references. A kernel has none of the three.
_UNUSED_PASSES = InlineClosureLikes, NopythonRewrites, IRLegalization


class _ShortCompiler(Compiler):
    """Numba's pipeline with `RegisterLoweringPass` and cached operator typing, without `_UNUSED_PASSES`."""

    def __init__(self, typing_context: Any, *arguments: Any) -> None:
        super().__init__(typing_context, *arguments)
        self.state.typingctx = copy(typing_context)
        self.state.typingctx.resolve_function_type = partial(_resolve_call_signature, typing_context)

    def define_pipelines(self) -> list[Any]:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (RegisterLoweringPass if compiler_pass is NativeLowering else compiler_pass, description)
            for compiler_pass, description in pipeline.passes
            if compiler_pass not in _UNUSED_PASSES
        ]
        return [pipeline]


def _resolve_call_signature(typing_context: Any, function: Any, args: Any, kws: Any) -> Any:
    if isinstance(function, types.Function) and not kws:
        return _resolve_builtin_signature(typing_context, function, tuple(args))
    return typing_context.resolve_function_type(function, args, kws)


@cache
def _resolve_builtin_signature(typing_context: Any, function: Any, argument_types: tuple[Any, ...]) -> Any:
    return typing_context.resolve_function_type(function, argument_types, {})


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Run Numba's function passes, without building a pass manager for each declaration.

        Fewer passes compile faster, but the kernels are then about 10% slower.
        """
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                builder = self._codegen._pass_builder()
                builder.getFunctionPassManager().run(function, builder)


class _LinkOnlyLibrary(_Library):
    """Holds one function without its callees, which the kernel links once each."""

    def finalize(self) -> None:
        self._finalized = True


class _LinkOnlyCompiler(_ShortCompiler):
    """Stops at LLVM code for a caller to link. Python cannot call the result.

    Numba would optimise each function and turn it into machine code, then do so again inside every caller.
    """

    def __init__(self, typing_context: Any, target_context: Any, _library: Any, *arguments: Any) -> None:
        codegen = copy(target_context.codegen())
        codegen.set_env = lambda *_: None  # there is no machine code to attach an environment to
        super().__init__(typing_context, target_context, _LinkOnlyLibrary(codegen, "subroutine"), *arguments)


class _CompactLibrary(_Library):
    def finalize(self) -> None:
        """Link the transitive callees, then optimise and emit machine code."""
        callees: dict[Any, list[Any]] = {}
        pending = list(self._linking_libraries)
        while pending:
            library = pending.pop()
            if library not in callees:
                callees[library] = library._linking_libraries if isinstance(library, _LinkOnlyLibrary) else []
                pending.extend(callees[library])
        # Callers come first, since the linker skips a function that nothing refers to yet.
        self._linking_libraries = list(TopologicalSorter(callees).static_order())[::-1]
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Vectorise, but do not unroll. Level 3 would compile slower, for no faster kernels."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
            elif function.name.startswith("_ZN7cpython"):  # the wrapper that unboxes the arguments
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = True
        tuning.loop_unrolling = False
        tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _CompactCompiler(_ShortCompiler):
    """Vectorises loops but does not unroll them, which for many short loops is most of the machine code."""

    def __init__(self, typing_context: Any, target_context: Any, _library: Any, *arguments: Any) -> None:
        library = _CompactLibrary(target_context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *arguments)


@cache
def _can_use_custom_pipelines() -> bool:
    """Compile and run a trivial kernel, to find out whether the private names above still exist."""
    try:
        subroutine = _njit(pipeline_class=_LinkOnlyCompiler, **_SUBROUTINE_OPTIONS)(lambda pair: pair[1])
        kernel = _njit(pipeline_class=_CompactCompiler, **_KERNEL_OPTIONS)(lambda n: subroutine((0, n)))
        return kernel(7) == 7
    except Exception:
        return False


def _create_pipeline(custom_pipeline: type[Compiler], *arguments: Any) -> Compiler:
    return (custom_pipeline if _can_use_custom_pipelines() else Compiler)(*arguments)


def create_kernel(function: Callable[..., Any], options: dict[str, Any], cache_directory: Path) -> Any:
    """Return a dispatcher that Python can call, cached in ``cache_directory``."""
    pipeline = partial(_create_pipeline, _CompactCompiler)
    dispatcher = _njit(pipeline_class=pipeline, **options, **_KERNEL_OPTIONS)(function)
    dispatcher._cache = KernelCache(function, cache_directory)
    return dispatcher


def create_subroutine(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return a dispatcher that only kernels can call. ``f(0)`` and ``f(n)`` share one compilation."""
    pipeline = partial(_create_pipeline, _LinkOnlyCompiler)
    dispatcher = _njit(pipeline_class=pipeline, **options, **_SUBROUTINE_OPTIONS)(function)
    if get_template := getattr(dispatcher, "get_call_template", None):
        dispatcher.get_call_template = lambda positional, keywords: get_template(
            tuple(map(get_parameter_type, positional)), keywords
        )
    return dispatcher
