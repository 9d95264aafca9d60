snapshots:
  - name: history
    relation: ref('merged')
    config: {unique_key: id, strategy: check, check_cols: all}
