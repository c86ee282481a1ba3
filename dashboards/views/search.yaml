name: The search
filter: tags.`lupiet.kind` = 'trial' and tags.`lupiet.fold` IS NULL
order_by: metrics.`validation/$metric`
opens_as: CHART
columns:
  - metrics.`validation/$metric`
  - params.`tau`
  - params.`alpha`
  - metrics.`train/best_epoch`
  - tags.`lupiet.trial_state`
charts:
  Trials, on validation:
    - {type: SCATTER, xaxis: {type: PARAM, key: tau}, yaxis: {type: METRIC, key: validation/$metric}}
    - {type: SCATTER, xaxis: {type: PARAM, key: alpha}, yaxis: {type: METRIC, key: validation/$metric}}
    - {type: PARALLEL, selectedParams: [tau, alpha], selectedMetrics: [validation/$metric]}
    - {type: LINE, metricKey: validation/$metric}
