"""Helpers for syntax trees that several analyses share. Chains can be thousands long, so none of them recurses."""

from collections.abc import Iterator

from sqlglot import exp


def operands(condition: exp.Expr, connector: type[exp.Expr] = exp.And) -> Iterator[exp.Expr]:
    """Yield the conditions that are joined by AND, or by another connector, without their brackets."""
    pending = [condition]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Paren):
            pending.append(node.this)
        elif isinstance(node, connector):
            pending += (node.expression, node.this)
        else:
            yield node


def set_chain(operation: exp.Expr) -> list[exp.Expr]:
    """Return the operators of `a union b except c`, from the left. The first one's `this` is the first branch."""
    chain = [operation]
    while isinstance(left := chain[-1].this, exp.SetOperation) and not left.args.get("with_"):
        chain.append(left)
    return chain[::-1]


def function_key(node: exp.Expr) -> str:
    """Return sqlglot's key for a node or, for a function that sqlglot does not know, its name in lower case."""
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key


def own_nodes(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield an expression's nodes. A subquery is yielded, but nothing inside it is."""
    return node.walk(prune=lambda inner: isinstance(inner, exp.Query))


def subqueries(node: exp.Expr) -> Iterator[exp.Expr]:
    """Yield the outermost subqueries of an expression."""
    return (inner for inner in own_nodes(node) if isinstance(inner, exp.Query))


def as_lower_bound(node: exp.Expr) -> tuple[exp.Expr, exp.Expr] | None:
    """Return `(x, bound)` for `x > bound`, `bound < x`, `x between bound and y` and the like, or else None."""
    if isinstance(node, exp.GT | exp.GTE | exp.Between):
        return node.this, node.args.get("low") or node.expression
    return (node.expression, node.this) if isinstance(node, exp.LT | exp.LTE) else None
