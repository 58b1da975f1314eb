select month_start, broker_id, premium_amount, claim_amount, loss_ratio, last_booked_on
from {{ ref('monthly_performance') }}
-- The file is written whole on every run, so it holds a span that does not grow.
where month_start >= cast({{ injected_now() }} - interval '10' year as date)
order by month_start, broker_id
