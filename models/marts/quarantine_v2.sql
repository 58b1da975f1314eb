select loaded_on, source_table, record_id, outcome as rejection_reason, row_count
from {{ ref('int_delivery_log') }}
where outcome <> 'valid'
