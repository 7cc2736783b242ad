"""Rewriting a user's function so that reading a variable before it is set raises."""

import ast
from typing import Any

from gpuacs.backends import checks

PREFIX = "gpuacs_"  # of the names that are added to a user's source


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


def bound_otherwise(node: ast.AST) -> list[str]:
    """The variables that a node may set in a way that sets no flag."""
    if isinstance(node, ast.NamedExpr):
        return [node.target.id]
    if isinstance(node, ast.MatchAs | ast.MatchStar | ast.FunctionDef):
        return [node.name or ""]
    return node.names if isinstance(node, ast.Nonlocal | ast.Global) else []


class Reads(ast.NodeTransformer):
    """Checks the flags of some variables wherever they are read."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or node.id not in self.names:
            return node
        both = ast.Tuple([call(checks.assigned, load(flag_of(node.id))), node], ast.Load())
        return ast.copy_location(ast.Subscript(both, ast.Constant(1), ast.Load()), node)


class Variables(ast.NodeTransformer):
    """Gives one function's variables flags, and checks those that may be read before being set."""

    def __init__(self, arguments: ast.arguments) -> None:
        self.known = {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)}
        self.local: set[str] = set()

    def body(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        every = [node for statement in statements for node in ast.walk(statement)]
        unflagged = {name for node in every for name in bound_otherwise(node)}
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
            own = stored_in(node) | {
                each.arg for each in ast.walk(node) if isinstance(each, ast.arg)
            }
            return Reads(self.local - self.known - own).generic_visit(node)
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
        return Reads(self.local - self.known).visit_Name(node)
