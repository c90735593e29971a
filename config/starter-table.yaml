# Run this with `mutamorph run`, then open results/report.html.
# Paths are relative to this folder. See docs/tables-and-text.md.

subjects:
  my_model:
    task: classification  # or multilabel, regression
    data:
      format: tabular
      test: rows.csv  # or Parquet; a column `label` if you have labels
      # columns: [income, job, sex]  # the model's columns, if the file has others too
    model:
      source: "model.py:load"  # a function that returns your estimator; or model.onnx, XGBoost's model.json

relations:
  use:
    - everyday  # measurement noise and rounding, too small to change the right answer
    # What you know about your columns tests far more:
    # - {name: richer, kind: column, column: income, times: 1.1, expect: {not_lower: approve, by: 0.05}}
    # - {name: other_sex, kind: column, column: sex}  # reports the flips of each group

stages: [failures]  # add rank (what to label first)

# `mutamorph run check` fails past this limit, for your CI:
# check: {max_failure_rate: 0.1}
