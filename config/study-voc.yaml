# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A subject of the composite-relation study, at full size.
# Unpack VOC 2007 under data/. models/msrn.py is yours: its `build` returns an MSRN that maps
# images to 20 logits, in the alphabetical order of the classes.
subjects:
  voc_msrn:
    task: multilabel
    data:
      format: voc
      test: data/VOCdevkit/VOC2007/ImageSets/Main/test.txt
      train: data/VOCdevkit/VOC2007/ImageSets/Main/trainval.txt
    model: {source: "models/msrn.py:build", weights: models/msrn.pth}
    # Without it: model: {source: "builtin:head", backbone: "timm:resnet18.a1_in1k"}
    preprocess: {resize: [448, 448], mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}

stages: [failures, study]
relations: {strength: 5, max_side: null}
validity: {method: selforacle, false_alarm: 0.0001}
shard_size: 50
