-- When every row of a source is rejected, its sender has changed a format. The marts would be empty, and pass.

{% for source_table in ['brokers', 'customers', 'policies', 'premiums', 'claims', 'quote_events'] %}
select '{{ source_table }}' as source_table, min(rejection_reason) as rejection_reason
from {{ ref('stg_' ~ source_table) }}
having count(*) > 0 and count(rejection_reason) = count(*)
{{ 'union all' if not loop.last }}
{% endfor %}
