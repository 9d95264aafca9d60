{{ config(materialized='incremental', incremental_strategy='insert_overwrite', partition_by='region') }}
select id, region, amount from {{ ref('latest') }}
