"""Workarounds for the cases in which sqlglot's syntax tree loses a column or a name."""

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

_LABELLED = (exp.PropertyEQ, exp.Anonymous, exp.Kwarg, exp.ColumnDef)
_MADE_OF_NAMES = (exp.Column, exp.Dot, exp.Table, exp.TableAlias, exp.Join, exp.DataType)


def with_json_arrows(tokens: list[Token], has_lambdas: bool) -> list[Token]:
    """sqlglot reads `f(body -> 'a')` as a lambda, which loses the column. A unary plus before `body` prevents that."""
    result: list[Token] = []
    opened: list[int] = []
    for token in tokens:
        kind = token.token_type
        if kind is TokenType.L_PAREN:
            opened.append(len(result))
        elif kind is TokenType.R_PAREN and opened:
            opened.pop()
        elif kind is TokenType.ARROW and opened:
            start = len(result) - (3 if result[-1].token_type is TokenType.R_PAREN else 1)
            is_argument = start > opened[-1] and result[start - 1].token_type in (TokenType.L_PAREN, TokenType.COMMA)
            if is_argument and not (has_lambdas and _takes_a_lambda(result, opened[-1], start)):
                result.insert(start, Token(TokenType.PLUS, "+", token.line, token.col, token.start, token.end))
        result.append(token)
    return result


def _takes_a_lambda(tokens: list[Token], bracket: int, argument: int) -> bool:
    name = tokens[bracket - 1].text.lower().removeprefix("list_").removeprefix("array_")
    follows_a_list = argument > bracket + 1 or tokens[bracket - 2].token_type is TokenType.DOT
    return name == "columns" or (name in ("transform", "apply", "filter", "reduce") and follows_a_list)


def restore_columns(receiver: exp.Expr) -> None:
    """Restore the columns before `.f()`, which sqlglot takes for the function's schema and strips to names."""
    for name in list(receiver.find_all(exp.Identifier)):
        is_label = name.arg_key == "alias" or (name.arg_key == "this" and isinstance(name.parent, _LABELLED))
        is_parameter = name.arg_key == "expressions" and isinstance(name.parent, exp.Lambda)
        if not (is_label or is_parameter or isinstance(name.parent, _MADE_OF_NAMES)):
            name.replace(exp.Column(this=name.copy()))


def was_a_comparison(member: exp.Expr, struct: exp.Expr, sql: str) -> bool:
    """Whether a struct's member was written as `a = b`, which sqlglot reads as a field named a."""
    if not isinstance(member, exp.PropertyEQ) or "start" in member.this.meta or member.name.lstrip("col").isdigit():
        return False
    return written_name(struct, sql) == "struct"


def written_name(call: exp.Expr, sql: str) -> str:
    """Return a function's name as it is written, in lower case, or "" if it has a syntax of its own."""
    return sql[call.meta.get("start", 0) : call.meta.get("end", -1) + 1].lower()
