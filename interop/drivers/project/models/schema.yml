sources:
  - name: shop
    tables:
      - name: events
        config: {event_time: happened}
models:
  - name: latest
    description: The events of the newest load
    columns:
      - name: id
        description: It's the key
        data_tests: [unique, not_null]
      - name: region
        data_tests:
          - relationships: {arguments: {to: ref('regions'), field: code}}
  - name: totals
    description: One row for each region
    config:
      contract: {enforced: true}
      grants: {select: [robot]}
      databricks_tags: {tier: gold}
    columns:
      - name: region
        data_type: string
        constraints: [{type: not_null}, {type: primary_key, name: totals_pk, warn_unenforced: false}]
      - name: amount
        data_type: bigint
        databricks_tags: {unit: cents}
  - name: merged
    config:
      contract: {enforced: true}
      on_schema_change: fail
      grants: {select: [robot]}
    constraints:
      - {type: check, name: positive, expression: amount > 0}
      - {type: foreign_key, name: merged_fk, columns: [region], to: ref('totals'), to_columns: [region], warn_unenforced: false}
    columns:
      - name: id
        data_type: int
        constraints: [{type: not_null}, {type: primary_key, name: merged_pk, warn_unenforced: false}]
      - name: region
        data_type: string
        description: Where it happened
        databricks_tags: {pii: "no"}
      - {name: amount, data_type: int}
