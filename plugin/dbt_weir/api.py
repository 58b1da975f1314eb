"""For a team's own rules. Name the file in weir.yml, under `custom_rules`.

    from dbt_weir.api import Model, Problem, rule

    @rule("custom/finance-has-an-owner", default="fail")
    def finance_has_an_owner(model: Model) -> Iterator[Problem]:
        if "finance" in model.tags and not model.owner:
            yield Problem("has no owner", help="set meta.owner")

Unlike the rest of the package, every name here is kept from release to release.
"""

from dbt_weir.checks.custom import Problem, rule
from dbt_weir.checks.custom_view import Column, Model

__all__ = ["Column", "Model", "Problem", "rule"]
