"""The YAML reader, which is the one that dbt chooses, so that both agree on tabs and on a key given twice."""

from typing import Any

import yaml

LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


def load_yaml(text: str) -> Any:
    return yaml.load(text, LOADER)
