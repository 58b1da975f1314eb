"""The functions whose result differs between two runs on the same data."""

from sqlglot import exp

from dbt_weir.sql.trees import function_key

_CLOCKS = {
    *("currentdate", "currenttime", "currenttimestamp", "currenttimestampltz", "currentdatetime", "systimestamp"),
    *("localtime", "localtimestamp", "utcdate", "utctime", "utctimestamp", "now", "today", "getdate", "sysdate"),
    *("get_current_timestamp", "get_current_time", "current_localtimestamp", "current_localtime", "timeofday"),
    *("clock_timestamp", "statement_timestamp", "transaction_timestamp", "curdate"),
}
_RANDOM = {
    *("rand", "randn", "randstr", "uuid", "uuidv4", "uuidv7", "uuid_generate_v1", "uuid_generate_v4", "newid"),
    *("shuffle", "nextval", "nextvaluefor", "monotonically_increasing_id"),
}
# These read the clock anew on each call, where the others keep one time for the whole statement.
_RUNNING_CLOCKS = ("clock_timestamp", "timeofday")


def volatility(node: exp.Expr) -> str | None:
    """Return "the clock" or "randomness" if this call itself reads one. Its arguments are not searched."""
    name = function_key(node)
    if name in _CLOCKS:
        return "the clock"
    # Snowflake's uuid_string(namespace, name) is a hash.
    if name in _RANDOM and not (name == "uuid" and node.args.get("name")):
        return "randomness"
    # Spark's unix_timestamp() and PostgreSQL's age(x) count from now unless they are given one more argument.
    if (name == "strtounix" and not node.this) or (name == "age" and len(node.expressions) == 1):
        return "the clock"
    return None


def varies_by_call(node: exp.Expr) -> bool:
    """Whether two such calls in one row may return different values."""
    if isinstance(node, exp.Column):
        # This is Snowflake's `sequence.nextval`.
        return bool(node.table) and node.name.lower() == "nextval"
    return volatility(node) == "randomness" or function_key(node) in _RUNNING_CLOCKS
