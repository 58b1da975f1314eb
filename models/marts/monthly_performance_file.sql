select month_start, broker_id, premium_amount, claim_amount, loss_ratio, last_booked_on
from {{ ref('monthly_performance') }}
order by month_start, broker_id
