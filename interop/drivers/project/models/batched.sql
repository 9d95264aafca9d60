{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='happened', batch_size='year', begin='2025-01-01', lookback=100) }}
select id, amount, happened from {{ source('shop', 'events') }}
