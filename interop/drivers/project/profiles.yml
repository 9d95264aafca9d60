shop:
  target: prod
  outputs:
    prod: &prod
      type: databricks
      host: "{{ env_var('TARN_HOST') }}:{{ env_var('TARN_PORT') }}"
      http_path: /sql/1.0/warehouses/tarn
      token: "{{ env_var('TARN_TOKEN') }}"
      catalog: main
      schema: marts
      threads: 4
      connection_parameters:
        _connection_uri: "https://{{ env_var('TARN_HOST') }}:{{ env_var('TARN_PORT') }}/sql/1.0/warehouses/tarn"
        _tls_trusted_ca_file: "{{ env_var('SSL_CERT_FILE') }}"
        enable_telemetry: false
    dev:
      <<: *prod
      schema: dev
