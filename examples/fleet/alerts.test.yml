# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: a guard that exports one FAIL and exits raises the alert
    interval: 1m
    input_series:
      - series: &failed fourgate_outcomes_total{fourgate_status="fail", fourgate_server="notes", gen_ai_tool_name="save", fourgate_reason="record_missing"}
        values: _x20 1
    alert_rule_test:
      - { eval_time: 10m, alertname: FourgateWriteFailed }
      - eval_time: 30m
        alertname: FourgateWriteFailed
        exp_alerts: &firing
          - exp_labels: { fourgate_server: notes, gen_ai_tool_name: save, fourgate_reason: record_missing }
            exp_annotations:
              summary: notes/save reported a write that its read-back contradicts (record_missing)
      - { eval_time: 40m, alertname: FourgateWriteFailed }
  - name: an old FAIL is quiet, also after a laptop has slept, until there is another
    interval: 1m
    input_series:
      - series: *failed
        values: 1x30 _x60 1x20 2x10
    alert_rule_test:
      - { eval_time: 25m, alertname: FourgateWriteFailed }
      - { eval_time: 95m, alertname: FourgateWriteFailed }
      - { eval_time: 115m, alertname: FourgateWriteFailed, exp_alerts: *firing }
  - name: a FAIL just after a laptop wakes raises the alert
    interval: 1m
    input_series:
      - series: *failed
        values: 1x30 _x60 2x10
    alert_rule_test:
      - { eval_time: 95m, alertname: FourgateWriteFailed, exp_alerts: *firing }
  - name: PASS is quiet
    interval: 1m
    input_series:
      - series: fourgate_outcomes_total{fourgate_status="pass"}
        values: 1+1x20
    alert_rule_test:
      - { eval_time: 10m, alertname: FourgateWriteFailed }
