"""Readings of a syntax tree that several passes share. Chains can be thousands long, so none recurses."""

from collections.abc import Iterator

from sqlglot import exp


def operands(condition: exp.Expr, connector: type[exp.Expr] = exp.And) -> Iterator[exp.Expr]:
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
    """The operators of `a union b except c`, from the left. The first one's `this` is the first branch."""
    chain = [operation]
    while isinstance(left := chain[-1].this, exp.SetOperation) and not left.args.get("with_"):
        chain.append(left)
    return chain[::-1]


def function_key(node: exp.Expr) -> str:
    """sqlglot's key for it or, for a function that sqlglot does not know, its name in lower case."""
    return node.name.lower() if isinstance(node, exp.Anonymous) else node.key
