# A saved view of the MLflow UI. `$metric` is the metric that the study chooses by.
name: Arms side by side
filter: tags.`lupiet.kind` = 'arm' and tags.`lupiet.fold` IS NULL and tags.`lupiet.train_fraction` = '1.0'
order_by: metrics.`validation/${metric}_ensemble`
opens_as: TABLE
columns:
  - metrics.`validation/${metric}_ensemble`
  - metrics.`test/${metric}_ensemble`
  - metrics.`test/$metric`
  - metrics.`test/${metric}_std`
  - metrics.`test/brier`
  - tags.`lupiet.window`
  - tags.`lupiet.teacher_window`
  - attributes.`Description`
charts:
  Ensembles:
    - {type: BAR, metricKey: "validation/${metric}_ensemble"}
    - {type: BAR, metricKey: "test/${metric}_ensemble"}
  Means over seeds:
    - {type: BAR, metricKey: test/$metric}
    - {type: BAR, metricKey: test/aupr}
