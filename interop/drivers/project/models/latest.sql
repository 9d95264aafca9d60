select * from {{ source('shop', 'events') }}
where batch = (select max(batch) from {{ source('shop', 'events') }})
