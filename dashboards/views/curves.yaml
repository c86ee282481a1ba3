name: Training curves by seed
filter: tags.`lupiet.kind` = 'seed' and tags.`lupiet.method` != 'linear' and tags.`lupiet.fold` IS NULL
order_by: metrics.`validation/$metric`  # In any other order than by time, runs are not nested.
opens_as: CHART
columns:
  - metrics.`validation/$metric`
  - metrics.`test/$metric`
  - metrics.`train/best_epoch`
  - metrics.`train/seconds`
  - attributes.`Models`
charts:
  By epoch:
    - {type: LINE, metricKey: validation/$metric}
    - {type: LINE, metricKey: train/loss}
