"""Rewriting the source of a user's functions, so that compiled they mean what they do as Python."""

import ast
from contextlib import suppress
from typing import Any

from gpuacs.backends import checks
from gpuacs.backends.unset_variables import PREFIX, Variables, call, load, setting
from gpuacs.engine import language

WRAPPING = {ast.LShift: checks.shift_left, ast.RShift: checks.shift_right}
EXACT = WRAPPING | {
    ast.Mult: checks.times,
    ast.Pow: checks.power,
    ast.LShift: checks.exact_shift_left,
}
HELPERS = {
    PREFIX + each.__name__: each
    for each in (
        *(checks.assigned, checks.in_64_bits, checks.indexed, checks.nonzero, checks.require_end),
        *(*WRAPPING.values(), *EXACT.values(), language.is_halted),
    )
}
TURNS = PREFIX + "turns"
COUNT_TURN = f"""
{TURNS} += 1
if {TURNS} & 1023 == 0:
    {PREFIX}require_end({PREFIX}is_halted({TURNS}))
"""
DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
OF_INTEGERS = ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift
KEEPING_LOW_BITS = ast.Add, ast.Sub, ast.Mult, ast.BitOr, ast.BitXor, ast.LShift
INTEGER_TYPES = {"int", "int8", "int16", "int32", "int64", "intp"}


def is_whole(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= 0


class Rewriter(ast.NodeTransformer):
    """For the bodies of functions."""

    def visit(self, node: ast.AST) -> Any:
        return ast.copy_location(super().visit(node), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        body = Variables(node.args).body([Augmented().visit(each) for each in node.body])
        node.body = [setting(TURNS, 0), *map(self.visit, body)]
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        node.body = self.visit(node.body)
        return node

    def visit_While(self, node: ast.While | ast.For) -> ast.AST:
        self.generic_visit(node)
        counting = ast.parse(COUNT_TURN)
        for part in ast.walk(counting):
            ast.copy_location(part, node)
        node.body = counting.body + node.body
        return node

    visit_For = visit_While

    def visit_List(self, node: ast.List) -> ast.AST:
        """A list would be allocated."""
        self.generic_visit(node)
        return ast.Tuple(node.elts, node.ctx)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.arithmetic(node, is_masked=False, is_integer=False)

    def arithmetic(self, node: ast.expr, is_masked: bool, is_integer: bool) -> Any:
        """Rewrite an expression of which perhaps only the low bits count, or an integer is wanted.

        Under a mask, as in a hash, an integer may wrap round, since its low bits stay right.
        """
        if not isinstance(node, ast.BinOp):
            return self.visit(node)
        op, modulus = node.op, getattr(node.right, "value", None)
        is_power_of_two = isinstance(modulus, int) and modulus > 0 and modulus.bit_count() == 1
        is_mask = isinstance(op, ast.BitAnd) or (isinstance(op, ast.Mod) and is_power_of_two)
        may_wrap = is_mask or (is_masked and isinstance(op, KEEPING_LOW_BITS))
        wants_integer = isinstance(op, OF_INTEGERS) or (
            is_integer and isinstance(op, KEEPING_LOW_BITS)
        )
        left = self.arithmetic(node.left, may_wrap, wants_integer)
        right = self.arithmetic(node.right, may_wrap and type(op) not in WRAPPING, wants_integer)
        if isinstance(op, DIVISIONS):
            right = call(checks.nonzero, right)
        elif isinstance(op, ast.Pow) and not is_integer and not is_whole(node.right):
            left = ast.BinOp(ast.Constant(1.0), ast.Mult(), left)  # or 2 ** -n would be 0
        helper = (WRAPPING if may_wrap else EXACT).get(type(op))
        done = call(helper, left, right) if helper else ast.BinOp(left, op, right)
        return ast.copy_location(done, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        plain = getattr(node.func, "id", None)
        given = 0 if any(isinstance(a, ast.Starred) for a in node.args) else len(node.args)
        given += len(node.keywords)
        is_integer = plain == "round" or getattr(node.func, "attr", plain) in INTEGER_TYPES
        if is_integer and given == len(node.args) == 1:
            node.args[0] = call(checks.in_64_bits, node.args[0])
        elif plain == "divmod" and given == len(node.args) == 2:
            node.args[1] = call(checks.nonzero, node.args[1])
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        node.value = self.visit(node.value)
        index = node.slice = self.arithmetic(node.slice, is_masked=False, is_integer=True)
        if isinstance(node.value, ast.Tuple):
            return node
        if isinstance(index, ast.Tuple):
            if any(getattr(each, "value", 0) in (..., None) for each in index.elts):
                return node  # it makes a view
            parts = [ast.Constant(0) if isinstance(i, ast.Slice) else i for i in index.elts]
            index = ast.Tuple(parts, ast.Load())
        if not isinstance(index, ast.Slice):
            node.value = call(checks.indexed, node.value, index)
        return node


class Augmented(ast.NodeTransformer):
    """Spells `x /= y` out, so that it is checked as `x = x / y` is."""

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not isinstance(node.target, ast.Name):
            return node
        before = ast.copy_location(load(node.target.id), node)
        value = ast.copy_location(ast.BinOp(before, node.op, node.value), node)
        return ast.copy_location(ast.Assign([node.target], value), node)


class Constants(ast.NodeTransformer):
    """Works out arithmetic on constants, as Python would before any check could refuse a step."""

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        is_operation = isinstance(node, ast.BinOp | ast.UnaryOp)
        if is_operation and all(map(is_literal, operands)):
            with suppress(
                ArithmeticError, TypeError, ValueError
            ):  # it is an error if it is reached
                value = eval(compile(ast.Expression(node), "", "eval"))
                if not isinstance(value, complex):
                    return ast.copy_location(ast.Constant(value), node)
        return node


def is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(is_literal, node.elts))
    return isinstance(node, ast.Constant)


class Functions(ast.NodeTransformer):
    """Rewrites a module's functions, and leaves what only runs as Python."""

    def visit_FunctionDef(self, node: ast.AST) -> Any:
        return Rewriter().visit(Constants().visit(node))

    visit_Lambda = visit_FunctionDef


def rewritten(source: str) -> ast.Module:
    tree: ast.Module = Functions().visit(ast.parse(source))
    return ast.fix_missing_locations(tree)
