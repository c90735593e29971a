# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A subject of the composite-relation study, at full size.
# torchvision downloads the digits, and the workflow trains the model.
subjects:
  mnist_alexnet:
    data: {format: torchvision, name: MNIST, test: test, train: train}
    model: {source: "torchvision:alexnet"}
    preprocess: {resize: 224, channels: 3, mean: 0.5, std: 0.5}
    training: {epochs: 5, batch_size: 128, learning_rate: 0.0001, schedule: cosine, threads: 4}

stages: [failures, study]
relations: {strength: 5, max_side: null}
validity: {method: selforacle, false_alarm: 0.0001}
shard_size: 250
