{{ config(materialized='table', liquid_clustered_by='region') }}
select region, sum(amount) as amount from {{ source('shop', 'events') }} group by region
