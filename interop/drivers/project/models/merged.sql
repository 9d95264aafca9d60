{{ config(materialized='incremental', incremental_strategy='merge', unique_key='id') }}
select id, region, amount from {{ ref('latest') }}
