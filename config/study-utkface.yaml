# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A subject of the composite-relation study, at full size.
# Put the study's 3,287 test faces and the training faces under data/. models/faceptor.py is
# yours: its `build` returns a module that maps images to ages in years.
subjects:
  utkface_faceptor:
    task: regression
    tolerance: 1
    data: {format: utkface, test: data/UTKFace/test, train: data/UTKFace/train}
    model: {source: "models/faceptor.py:build", weights: models/faceptor.pth}
    # Without it: model: {source: "builtin:head", backbone: "timm:resnet18.a1_in1k"}
    # Match this to what your weights were trained on.
    preprocess: {resize: [112, 112], mean: 0.5, std: 0.5}

stages: [failures, study]
relations: {strength: 5, max_side: null}
validity: {method: selforacle, false_alarm: 0.0001}
shard_size: 100
