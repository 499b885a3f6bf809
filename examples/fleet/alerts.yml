groups:
  - name: fourgate
    rules:
      - alert: FourgateWriteFailed
        # Each count that is new or has changed. increase() would miss a guard's first FAIL.
        expr: |
          sum by (fourgate_server, gen_ai_tool_name, fourgate_reason) (
            last_over_time(fourgate_outcomes_total{fourgate_status="fail"}[15m])
            unless (
              last_over_time(fourgate_outcomes_total{fourgate_status="fail"}[15m])
              == last_over_time(fourgate_outcomes_total{fourgate_status="fail"}[7d] offset 15m)
            )
          )
        annotations:
          summary: >-
            {{ $labels.fourgate_server }}/{{ $labels.gen_ai_tool_name }} reported a write
            that its read-back contradicts ({{ $labels.fourgate_reason }})
