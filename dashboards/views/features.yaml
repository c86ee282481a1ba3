name: Feature sets side by side
filter: tags.`lupiet.kind` = 'arm' and tags.`lupiet.command` = 'phenotype'
order_by: metrics.`validation/$metric`
opens_as: TABLE
columns:
  - metrics.`validation/$metric`
  - metrics.`test/auroc`
  - metrics.`test/macro_f1`
  - metrics.`test/${metric}_gain`
  - tags.`lupiet.features`
  - tags.`lupiet.layer`
charts:
  Means over the labels:
    - {type: BAR, metricKey: validation/$metric}
    - {type: BAR, metricKey: test/$metric}
