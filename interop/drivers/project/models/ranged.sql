{{ config(materialized='incremental', incremental_strategy='replace_where', incremental_predicates='id > 1') }}
select id, region, amount from {{ ref('latest') }}
