"""Rewriting the source of a user's functions, so that compiled they mean what they do as Python."""

import ast
from typing import Any

from gpuacs.backends import checks
from gpuacs.engine import language

PREFIX = "gpuacs_"  # of the names that are added
MAY_OVERFLOW = {ast.Mult: checks.times, ast.Pow: checks.power, ast.LShift: checks.shifted}
HELPERS = {
    PREFIX + each.__name__: each
    for each in (
        *(checks.assigned, checks.in_64_bits, checks.indexed, checks.nonzero, checks.require_end),
        *(checks.shift_count, *MAY_OVERFLOW.values(), language.is_halted),
    )
}
TURNS = PREFIX + "turns"
COUNT_TURN = f"""
{TURNS} += 1
if {TURNS} & 1023 == 0:
    {PREFIX}require_end({PREFIX}is_halted({TURNS}))
"""
DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
INTEGER_TYPES = {"int", "int8", "int16", "int32", "int64", "intp"}


def call(helper: Any, *arguments: ast.expr) -> ast.expr:
    return ast.Call(load(PREFIX + helper.__name__), list(arguments), [])


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def flag_of(name: str) -> str:
    return f"{PREFIX}has_{name}"


def setting(name: str, value: Any) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], ast.Constant(value))


def stored_in(*nodes: ast.AST) -> set[str]:
    every = (each for node in nodes for each in ast.walk(node))
    return {n.id for n in every if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def targets_of(node: ast.AST) -> set[str]:
    """The variables that a statement sets, without those of statements within it."""
    if isinstance(node, ast.Assign):
        return stored_in(*node.targets)
    is_set = isinstance(node, ast.AugAssign | ast.AnnAssign) and node.value
    return stored_in(node.target) if is_set else set()  # type: ignore[attr-defined]


class Variables(ast.NodeTransformer):
    """Gives one function's variables flags, and checks those that may be read before being set."""

    def __init__(self, arguments: ast.arguments) -> None:
        self.known = {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)}
        self.local: set[str] = set()

    def body(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        every = (node for statement in statements for node in ast.walk(statement))
        unflagged = {node.target.id for node in every if isinstance(node, ast.NamedExpr)}
        self.local = set().union(*map(self.bound_by, statements)) - self.known - unflagged
        flags = [setting(flag_of(name), False) for name in sorted(self.local)]
        return flags + self.block(statements)

    def bound_by(self, node: ast.AST) -> set[str]:
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            return set()
        own = stored_in(node.target) if isinstance(node, ast.For) else set()
        return own.union(targets_of(node), *map(self.bound_by, ast.iter_child_nodes(node)))

    def block(self, statements: list[ast.stmt], *bound: str) -> list[ast.stmt]:
        outside, self.known = self.known, self.known | {*bound}
        rewritten = [setting(flag_of(name), True) for name in bound]
        for statement in statements:
            rewritten.append(self.visit(statement))
            rewritten += [setting(flag_of(n), True) for n in sorted(targets_of(statement))]
            self.known |= targets_of(statement)
        self.known = outside
        return rewritten

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            return node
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
        if not isinstance(node.ctx, ast.Load) or node.id not in self.local - self.known:
            return node
        both = ast.Tuple([call(checks.assigned, load(flag_of(node.id))), node], ast.Load())
        return ast.copy_location(ast.Subscript(both, ast.Constant(1), ast.Load()), node)


class Rewriter(ast.NodeTransformer):
    """For the bodies of functions."""

    masked = False  # whether only the low bits of the expression in hand count

    def visit(self, node: ast.AST) -> Any:
        return ast.copy_location(super().visit(node), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        body = Variables(node.args).body(list(map(Augmented().visit, node.body)))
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

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """An integer may wrap round under `&`, as in a hash, since its low bits stay right."""
        was_masked, op = self.masked, node.op
        keeps_low_bits = isinstance(op, ast.Add | ast.Sub | ast.Mult | ast.BitXor | ast.LShift)
        self.masked = isinstance(op, ast.BitAnd) or (was_masked and keeps_low_bits)
        node.left, node.right = self.operand(node.left), self.operand(node.right)
        may_wrap, self.masked = self.masked, was_masked
        if isinstance(op, DIVISIONS):
            node.right = call(checks.nonzero, node.right)
        elif isinstance(op, ast.LShift | ast.RShift):
            node.right = call(checks.shift_count, node.right)
        elif isinstance(op, ast.Pow) and not isinstance(node.right, ast.Constant):
            node.left = ast.BinOp(ast.Constant(1.0), ast.Mult(), node.left)  # or 2 ** -n would be 0
        helper = None if may_wrap else MAY_OVERFLOW.get(type(op))
        return call(helper, node.left, node.right) if helper else node

    def operand(self, node: ast.expr) -> ast.expr:
        was_masked, self.masked = self.masked, self.masked and isinstance(node, ast.BinOp)
        rewritten: ast.expr = self.visit(node)
        self.masked = was_masked
        return rewritten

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
        self.generic_visit(node)
        if isinstance(node.value, ast.Tuple):
            return node
        index = node.slice
        if isinstance(index, ast.Tuple):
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


class Functions(ast.NodeTransformer):
    """Rewrites a module's functions, and leaves what only runs as Python."""

    def visit_FunctionDef(self, node: ast.AST) -> Any:
        return Rewriter().visit(node)

    visit_Lambda = visit_FunctionDef


def rewritten(source: str) -> ast.Module:
    tree: ast.Module = Functions().visit(ast.parse(source))
    return ast.fix_missing_locations(tree)
