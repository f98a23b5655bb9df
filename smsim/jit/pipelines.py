"""numba's compiler, adjusted for a deep tree of small functions.

numba optimises every function together with all that it calls, and emits machine code for each, so
such a tree is compiled many times over. Here a callee is only lowered to LLVM IR, and the entry
optimises the whole program once.
"""

import hashlib
from typing import Any

import llvmlite.binding as llvm
from llvmlite.ir import AllocaInstr, LoadInstr, StoreInstr
from numba.core import codegen, compiler, funcdesc, ir, lowering, types
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NativeLowering, NoPythonSupportedFeatureValidation
from numba.core.types.containers import UniTuple

_READS = ("getattr", "getitem", "static_getitem")


@register_pass(mutates_CFG=False, analysis_only=False)
class _UnsignedIndices(FunctionPass):
    """Spares each array access the test for a negative index. Users' policies keep it."""

    _name = "smsim_unsigned_indices"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        if state.flags.boundscheck:
            return False
        for node, signature in list(state.calltypes.items()):
            if signature and (isinstance(node, ir.SetItem) or getattr(node, "op", "") == "getitem"):
                array, index, *rest = signature.args
                if isinstance(array, types.Array):
                    del state.calltypes[node]
                    state.calltypes[node] = signature.replace(args=(array, _unsigned(index), *rest))
        return True


def _unsigned(index: Any) -> Any:
    if isinstance(index, UniTuple):
        return UniTuple(_unsigned(index.dtype), index.count)
    return types.uintp if isinstance(index, types.Integer) else index


class _Lower(lowering.Lower):
    """Passes on a function's attributes, and tells LLVM that fields of different names lie apart.

    Without that, it would load every field again after any store.
    """

    def pre_lower(self) -> None:
        super().pre_lower()
        for attribute in getattr(self.func_ir.func_id.func, "llvm_attributes", ()):
            self.function.attributes.add(attribute)

    def lower_inst(self, inst: Any) -> None:
        block, start = self.builder.block, len(self.builder.block.instructions)
        super().lower_inst(inst)
        if (place := self._place_reached(inst)) and self.builder.block is block:
            own = [each for each in block.instructions[start:] if _reaches_memory(each)]
            if own:
                own[-1].set_metadata("tbaa", self._alias_tag(place))

    def _place_reached(self, inst: Any) -> str | None:
        """The name of a field, or that of all arrays' elements, if it reads or writes a number."""
        if isinstance(inst, ir.SetAttr):
            return str(inst.attr)
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            owner, number, name = inst.target, inst.value, "[]"
        elif isinstance(inst, ir.Assign) and getattr(inst.value, "op", "") in _READS:
            owner, number = inst.value.value, inst.target
            name = inst.value.attr if inst.value.op == "getattr" else "[]"
        else:
            return None
        is_held = isinstance(self.typeof(owner.name), types.Array if name == "[]" else types.Record)
        is_number = isinstance(self.typeof(number.name), types.Number | types.Boolean)
        return name if is_held and is_number else None

    def _alias_tag(self, name: str) -> Any:
        add, offset = self.module.add_metadata, self.context.get_constant(types.int64, 0)
        kind = add([name, add(["smsim"]), offset])
        return add([kind, kind, offset])


def _reaches_memory(instruction: Any) -> bool:
    is_access = isinstance(instruction, LoadInstr | StoreInstr)
    return is_access and not isinstance(instruction.operands[-1], AllocaInstr)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "smsim_lowering"
    lowering_class = _Lower


class _CalleeLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The entry that links this library optimises it."""

    def _finalize_final_module(self) -> None:
        """Define only the variables through which numba finds a function's environment."""
        self._finalize_dynamic_globals()
        names = [variable.name for variable in self._final_module.global_variables]
        stub = [f'@"{name}" = common global ptr null' for name in names if "NumbaEnv" in name]
        self._codegen._add_module(llvm.parse_assembly("\n".join(stub)))
        self._codegen._engine.finalize_object()
        self._finalized = True


class _EntryLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Once the callees are private, LLVM can drop the arguments that they do not use."""
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        super()._optimize_final_module()


def _short_symbol(name: str, kinds: Any, **tags: Any) -> str:
    """numba spells a tuple's members out in each symbol, which for records takes many kilobytes."""
    digest = hashlib.sha256(str(list(map(str, kinds))).encode()).hexdigest()
    return str(funcdesc.default_mangler(name, [f"a{digest[:16]}"], **tags))


class _Unprinted(tuple[Any, ...]):
    """Before each pass numba prints the arguments' types, which for records takes long."""

    def __repr__(self) -> str:
        return "(...)"


class _Pipeline(compiler.Compiler):
    library: type[codegen.JITCodeLibrary]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.state.args = _Unprinted(self.state.args)
        self.state.targetctx.mangler = _short_symbol  # the context is this compilation's own copy
        self.state.library = self.library(self.state.targetctx.codegen(), "smsim")
        self.state.library.enable_object_caching()

    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_UnsignedIndices, NoPythonSupportedFeatureValidation)
        passes.passes = [(_Lowering if p is NativeLowering else p, n) for p, n in passes.passes]
        passes.finalize()
        return [passes]


class Callee(_Pipeline):
    library = _CalleeLibrary


class Entry(_Pipeline):
    library = _EntryLibrary
