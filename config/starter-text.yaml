# Run this with `mutamorph run`, then open results/report.html.
# Paths are relative to this folder. See docs/tables-and-text.md.

subjects:
  my_model:
    task: classification  # or multilabel, regression
    data:
      format: text
      test: texts.csv  # a column `text` or `sentence`, and `label` if you have labels
      # limit: 500  # test a sample
    model:
      source: "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
      # For your own, name a function that returns a pipeline or a function of a list of strings:
      # source: "model.py:load"

relations:
  # Changes to a text that should leave the prediction as it is.
  use:
    - everyday  # typos, case, punctuation, contractions, other names and places, and more
    # - {name: keyboard_typo, words: [1, 2, 4]}  # your own levels
    # - {name: praise, kind: appended_phrase, phrase: "I loved it.", expect: {not_lower: POSITIVE, by: 0.1}}

stages: [failures]  # add rank (what to label first)

# `mutamorph run check` fails past this limit, for your CI:
# check: {max_failure_rate: 0.1}
