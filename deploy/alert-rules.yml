# Example rules for Prometheus. Every replica gives the same gauges, hence max.
groups:
  - name: surgewatch
    rules:
      - alert: SurgewatchFailureNotAcknowledged
        expr: max(surgewatch_open_alerts{severity="failed", acknowledged="false"}) > 0
        for: 4h
        annotations:
          summary: "{{ $value }} failures wait for somebody to acknowledge them"
      - alert: SurgewatchManyDevicesSilent
        expr: max(surgewatch_silent_devices) > 0.1 * sum(max by (kind, status) (surgewatch_devices))
        for: 1h
        annotations:
          summary: Over a tenth of the fleet is not being watched
      - alert: SurgewatchCannotSeeTheFleet
        expr: absent(surgewatch_devices)
        for: 5m
        annotations:
          summary: The service or its database is away
      - alert: SurgewatchNewsIsNotGettingOut
        expr: max(surgewatch_oldest_delivery_seconds) > 1800 or max(surgewatch_failing_receivers) > 0
        for: 15m
        annotations:
          summary: A subscription or a webhook does not take its messages
      - alert: SurgewatchJobStuck
        expr: max by (name) (surgewatch_job_stuck) == 1
        annotations:
          summary: "The background job {{ $labels.name }} hangs or keeps failing"
      - alert: SurgewatchErrors
        expr: sum(rate(surgewatch_requests_total{status=~"5.."}[10m])) > 0.05 * sum(rate(surgewatch_requests_total[10m]))
        for: 10m
        annotations:
          summary: Over 5 % of requests fail
      - alert: SurgewatchGatewayInTrouble
        expr: surgewatch_gateway_up == 0
        for: 10m
        annotations:
          summary: "{{ $labels.part }} of {{ $labels.instance }} does not work"
