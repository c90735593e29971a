# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A subject of the composite-relation study, at full size.
# Unpack COCO 2014 under data/. models/ml_decoder.py is yours: its `build` returns an ML-Decoder
# that maps images to 80 logits, in the order of the category ids.
subjects:
  coco_ml_decoder:
    task: multilabel
    data:
      format: coco
      test: data/coco/test2014
      train: data/coco/annotations/instances_train2014.json
    model: {source: "models/ml_decoder.py:build", weights: models/ml_decoder.pth}
    # Without it: model: {source: "builtin:head", backbone: "timm:resnet18.a1_in1k"}
    preprocess: {resize: [448, 448]}

stages: [failures, study]
relations: {strength: 5, max_side: null}
validity: {method: selforacle, false_alarm: 0.0001}
shard_size: 50
