{{ config(materialized='incremental', incremental_strategy='append') }}
select id, region, amount from {{ ref('latest') }}
