# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# A subject of the composite-relation study, at full size.
# Unpack Caltech-256 under data/. The workflow fine-tunes the model on the other 90%.
subjects:
  caltech256_densenet121:
    data:
      format: caltech
      test: data/256_ObjectCategories
      train: data/256_ObjectCategories
      shares: {test: 0.1, train: 0.9}
    model: {source: "torchvision:densenet121"}
    training: {epochs: 10, batch_size: 32, learning_rate: 0.0001, schedule: cosine, threads: 4}

stages: [failures, study]
relations: {strength: 5, max_side: null}
validity: {method: selforacle, false_alarm: 0.0001}
shard_size: 100
