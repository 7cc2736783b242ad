"""Rewriting the source of a user's functions, so that compiled they mean what they do as Python."""

import ast
import math
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from gpuacs.backends.compiler import checks
from gpuacs.build.plugin import OwnFunction
from gpuacs.engine import language
from gpuacs.policies.code import FILE, MODULE

PREFIX = "gpuacs_"  # of the names that are added to a user's source
WRAPPING = {ast.LShift: checks.shift_left, ast.RShift: checks.shift_right}
EXACT = WRAPPING | {
    ast.Mult: checks.times,
    ast.Pow: checks.power,
    ast.LShift: checks.exact_shift_left,
}
HELPERS = {
    PREFIX + each.__name__: each
    for each in (
        *(checks.check_assigned, checks.check_not_halted, checks.in_64_bits, checks.indexed),
        *(checks.nonzero, *WRAPPING.values(), *EXACT.values(), language.is_halted),
    )
}
TURNS = PREFIX + "turns"
COUNT_TURN = f"""
{TURNS} += 1
if {TURNS} & 1023 == 0:
    {PREFIX}check_not_halted({PREFIX}is_halted({TURNS}))
"""
DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
OF_INTEGERS = ast.Mod, ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift
KEEPING_LOW_BITS = ast.Add, ast.Sub, ast.Mult, ast.BitOr, ast.BitXor, ast.LShift
INTEGER_TYPES = {"int", "int8", "int16", "int32", "int64", "intp"}


def vectors() -> Any:
    """Import the operations on vectors, which slow the compiling of all later arithmetic."""
    return import_module("gpuacs.backends.compiler.vectors")


@cache
def namespace_of(function: OwnFunction) -> dict[str, Any]:
    """Run a policy's rewritten source, and return its globals, ready to be compiled."""
    namespace: dict[str, Any] = {"__name__": MODULE, "pow": math.pow, **HELPERS}
    tree = ast.fix_missing_locations(RewriteFunctions().visit(ast.parse(function.code.source)))
    exec(compile(tree, FILE, "exec", dont_inherit=True), namespace)
    more = vectors().VERSIONS if function.uses_arrays else {}
    namespace.update({name: checks.compilable(value, more) for name, value in namespace.items()})
    return namespace


def call(helper: Any, *arguments: ast.expr) -> ast.expr:
    return ast.Call(load(PREFIX + helper.__name__), list(arguments), [])


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def flag_of(name: str) -> str:
    return f"{PREFIX}has_{name}"


def assignment(name: str, value: Any) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value))


def is_natural_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int) and node.value >= 0


class AddChecks(ast.NodeTransformer):
    """Adds checks to a function's arithmetic, indices, variables and loops."""

    def visit(self, node: ast.AST) -> Any:
        return ast.copy_location(super().visit(node), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        body = TrackAssignments(node.args).body(
            [ExpandAugmented().visit(each) for each in node.body]
        )
        node.body = [assignment(TURNS, 0), *map(self.visit, body)]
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
        """Turn a list into a tuple, which needs no allocation."""
        self.generic_visit(node)
        return ast.Tuple(node.elts, node.ctx)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.arithmetic(node, is_masked=False, is_integer=False)

    def arithmetic(self, node: ast.expr, is_masked: bool, is_integer: bool) -> Any:
        """Add checks to an arithmetic expression.

        `is_masked` says that only its low bits count, as in a hash, so that it may wrap round.
        `is_integer` says that it must stay an integer, as in an index.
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
        elif isinstance(op, ast.Pow) and not is_integer and not is_natural_number(node.right):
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


class ExpandAugmented(ast.NodeTransformer):
    """Spells `x /= y` out, so that it is checked as `x = x / y` is."""

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        if not isinstance(node.target, ast.Name):
            return node
        before = ast.copy_location(load(node.target.id), node)
        value = ast.copy_location(ast.BinOp(before, node.op, node.value), node)
        return ast.copy_location(ast.Assign([node.target], value), node)


class FoldConstants(ast.NodeTransformer):
    """Computes arithmetic on constants, so that no check refuses a step such as `1 << 63`."""

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        operands = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        is_operation = isinstance(node, ast.BinOp | ast.UnaryOp)
        if is_operation and all(map(is_literal, operands)):
            # What fails here is left in place, and is an error only if a call reaches it.
            with suppress(ArithmeticError, TypeError, ValueError):
                value = eval(compile(ast.Expression(node), "", "eval"))
                if not isinstance(value, complex):
                    return ast.copy_location(ast.Constant(value), node)
        return node


def is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(is_literal, node.elts))
    return isinstance(node, ast.Constant)


class RewriteFunctions(ast.NodeTransformer):
    """Rewrites a module's functions. Its other statements run only as Python, and stay."""

    def visit_FunctionDef(self, node: ast.AST) -> Any:
        return AddChecks().visit(FoldConstants().visit(node))

    visit_Lambda = visit_FunctionDef


def stored_in(*nodes: ast.AST) -> set[str]:
    every = (each for node in nodes for each in ast.walk(node))
    return {n.id for n in every if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def targets_of(node: ast.AST) -> set[str]:
    """Return the variables that a statement sets, without those of statements within it."""
    if isinstance(node, ast.Assign):
        return stored_in(*node.targets)
    is_set = isinstance(node, ast.AugAssign | ast.AnnAssign) and node.value
    return stored_in(node.target) if is_set else set()  # type: ignore[attr-defined]


def bound_otherwise(node: ast.AST) -> list[str]:
    """Return the variables that a node may set without an assignment, and so without a flag."""
    if isinstance(node, ast.NamedExpr):
        return [node.target.id]
    if isinstance(node, ast.MatchAs | ast.MatchStar | ast.FunctionDef):
        return [node.name or ""]
    return node.names if isinstance(node, ast.Nonlocal | ast.Global) else []


class CheckReads(ast.NodeTransformer):
    """Checks the flags of some variables wherever they are read."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or node.id not in self.names:
            return node
        both = ast.Tuple([call(checks.check_assigned, load(flag_of(node.id))), node], ast.Load())
        return ast.copy_location(ast.Subscript(both, ast.Constant(1), ast.Load()), node)


class TrackAssignments(ast.NodeTransformer):
    """Gives each variable a flag that says it is set, and checks it where it may not be."""

    def __init__(self, arguments: ast.arguments) -> None:
        self.known = {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)}
        self.local: set[str] = set()

    def body(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        every = [node for statement in statements for node in ast.walk(statement)]
        unflagged = {name for node in every for name in bound_otherwise(node)}
        self.local = set().union(*map(self.bound_by, statements)) - self.known - unflagged
        flags = [assignment(flag_of(name), False) for name in sorted(self.local)]
        return flags + self.block(statements)

    def bound_by(self, node: ast.AST) -> set[str]:
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            return set()
        own = stored_in(node.target) if isinstance(node, ast.For) else set()
        return own.union(targets_of(node), *map(self.bound_by, ast.iter_child_nodes(node)))

    def block(self, statements: list[ast.stmt], *bound: str) -> list[ast.stmt]:
        outside, self.known = self.known, self.known | {*bound}
        rewritten = [assignment(flag_of(name), True) for name in bound]
        for statement in statements:
            rewritten.append(self.visit(statement))
            rewritten += [assignment(flag_of(n), True) for n in sorted(targets_of(statement))]
            self.known |= targets_of(statement)
        self.known = outside
        return rewritten

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            own = stored_in(node) | {
                each.arg for each in ast.walk(node) if isinstance(each, ast.arg)
            }
            return CheckReads(self.local - self.known - own).generic_visit(node)
        blocks = {
            field: value
            for field, value in ast.iter_fields(node)
            if isinstance(value, list) and value and isinstance(value[0], ast.stmt)
        }
        vars(node).update({field: [] for field in blocks})
        super().generic_visit(node)
        for field, statements in blocks.items():
            is_loop = isinstance(node, ast.For) and field == "body"
            bound = sorted(stored_in(node.target)) if is_loop else []  # type: ignore[attr-defined]
            setattr(node, field, self.block(statements, *bound))
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return CheckReads(self.local - self.known).visit_Name(node)
