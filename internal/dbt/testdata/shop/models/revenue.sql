select count(*) as orders from {{ ref('stg_orders') }} join {{ ref('stg_customers') }} using (id)
