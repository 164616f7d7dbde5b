{{ config(enabled=false) }} select * from {{ source('landing', 'unread') }}
