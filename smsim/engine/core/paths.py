"""Following the loops and choices of a tape to a warp's next instruction."""

from smsim.engine.core.records import Warp
from smsim.engine.state import Sm
from smsim.jit import apart, helper, hot
from smsim.jit.bits import signed
from smsim.jit.records import Words
from smsim.workload import formulas, tape


@helper
def follow(words: Words, sm: Sm, warp: Warp) -> int:
    """Returns the next word that is an instruction or `END`, with the cursor on it."""
    while True:
        at = warp.cursor
        word = signed(words[at])
        if word == tape.NEXT:
            _come_round(sm, warp)
        elif tape.index_of(word) < tape.MAX_INSTRUCTIONS:
            return word
        elif word == tape.LOOP:
            _enter_loop(sm, warp, signed(words[at + 1]), signed(words[at + 1]))
        elif word == tape.LOOP_UP_TO:
            _enter_loop(sm, warp, warp.computed, signed(words[at + 1]))
        elif word == tape.COMPUTE:
            warp.computed = _evaluate(words, at + 1, sm, warp)
            warp.cursor = formulas.end_of(words, at + 1)
        elif word == tape.SWITCH:
            warp.cursor = at + signed(words[at + 1 + warp.computed])
        elif word == tape.JUMP:
            warp.cursor = at + signed(words[at + 1])
        else:
            return word


@hot
def _enter_loop(sm: Sm, warp: Warp, count: int, most: int) -> None:
    loop = sm.core.nests[warp.seat].loops[warp.depth]
    loop.body, loop.index, loop.count = warp.cursor + 2, 0, count
    loop.outer_iteration = warp.iteration
    warp.cursor, warp.depth, warp.iteration = loop.body, warp.depth + 1, warp.iteration * most


@hot
def _come_round(sm: Sm, warp: Warp) -> None:
    loop = sm.core.nests[warp.seat].loops[warp.depth - 1]
    loop.index += 1
    if loop.index < loop.count:
        warp.cursor, warp.iteration = loop.body, warp.iteration + 1
    else:
        warp.cursor, warp.iteration = warp.cursor + 1, loop.outer_iteration
        warp.depth -= 1


@apart
def _evaluate(words: Words, at: int, sm: Sm, warp: Warp) -> int:
    value, depth, stack = 0, 0, sm.core.formula_stack
    for place in range(at + 1, formulas.end_of(words, at), formulas.TERM_WORDS):
        term = formulas.term_at(words, place)
        if term.operation == formulas.START:
            stack[depth], depth, value = value, depth + 1, _operand(term, sm, warp)
        elif term.operand == formulas.STACK:
            depth -= 1
            value = formulas.apply(term.operation, stack[depth], value)
        else:
            value = formulas.apply(term.operation, value, _operand(term, sm, warp))
    return value


@hot
def _operand(term: formulas.Term, sm: Sm, warp: Warp) -> int:
    if term.operand == formulas.CONSTANT:
        return term.number
    if term.operand == formulas.INDEX:
        return sm.core.nests[warp.seat].loops[term.number].index
    if term.operand == formulas.BLOCK:
        return sm.blocks[warp.place].number
    return warp.number if term.operand == formulas.WARP else warp.iteration
