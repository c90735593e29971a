# Run this with `mutamorph run`, then open results/report.html.
# Paths are relative to this folder. Every key is in docs/configuration.md.
# For other inputs, start from `mutamorph init text` or `mutamorph init table`.

subjects:
  my_model:
    task: classification  # or multilabel, regression
    data:
      format: folder
      test: photos  # images without labels, or a subfolder for each class
      # classes: classes.txt  # class names, one a line, in the model's output order
      # limit: 500  # test a sample
    model:
      source: "timm:resnet18.a1_in1k"  # or torchvision:NAME, hf:NAME, model.pt2, model.onnx
      # For your own, name a function that builds it, and its weights:
      # source: "net.py:build"
      # weights: net.pt
    # Your own model gets float32 NCHW in [0, 1], and then only what you list here:
    # preprocess: {resize: 256, crop: 224, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

relations:
  # Changes to an image that should leave the prediction as it is. See docs/relations.md.
  use:
    - everyday  # 13 kinds of change, each at 4 levels from barely visible to harsh
    # - {name: rotation, degrees: [2, 8, 45]}  # your own levels, in place of the preset's
    # - hflip
    # - {name: glare, function: "mine.py:glare"}  # or a torchvision or albumentations transform

stages: [failures]  # add rank (what to label first), study, evolve (needs training data)

# `mutamorph run check` fails past this limit, for your CI:
# check: {max_failure_rate: 0.1}
