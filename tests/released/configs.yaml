# Every config in the manual of version 0.1, as an addition to one with a subject `digits`.
---
seed: 0
stages: [failures, rank]
subjects:
  shoes:
    task: classification
    data: {format: folder, test: new, validation: labelled, train: train, limit: 500}
    model: {source: 'net.py:build', weights: net.safetensors}
    preprocess:
      resize: 256
      crop: 224
      mean: [0.5]
      std: [0.5]
relations:
  use:
  - rotation
  - {name: brightness, factor: 0.6}
  - {name: glare, function: 'mine.py:glare'}
  strength: 3
validity: {method: auto, false_alarm: 0.0001}
check: {max_failure_rate: 0.1}
programs:
  sine:
    function: math:sin
    domain:
    - [-10, 10]
simulations:
  boiler:
    inputs: {heat: heat.txt}
    outputs: {temp: temp.txt}
    rules: rules.txt
---
subjects:
  digits:
    data:
      format: caltech
      test: caltech101
      train: caltech101
      shares: {test: 0.1, train: 0.9}
---
programs:
  sine:
    function: math:sin
    domain:
    - [-10, 10]
---
programs:
  sine:
    function: math:sin
    domain:
    - [-10, 10]
    compare: ['mine.py:fast_sin']
---
stages: [evolve]
subjects:
  digits:
    data: {format: mlxtend, test: digits, validation: digits, train: digits}
    model: {source: 'builtin:small_cnn'}
evolve:
  methods: [seeds, guided]
  guided: {inputs: 20}
---
stages: [evolve]
subjects:
  digits:
    data: {format: mlxtend, test: digits, train: digits}
    model: {source: 'builtin:small_cnn'}
    training: {epochs: 4, learning_rate: 0.005}
mutation:
  operators:
  - TCL
  - HNE
  - name: ACH
    layers: [conv2]
    values: [sigmoid]
---
subjects:
  digits:
    training:
      epochs: 12
      batch_size: 128
      optimizer: sgd
      learning_rate: 0.05
      schedule: cosine
      loss: cross_entropy
      penalties: {dense: l2}
      clip_norm: 1
      patience: 3
---
mutation:
  trained:
    digits:
      original: runs/original
      mutants: {short_schedule: runs/short, ARM-conv2: runs/no_relu}
---
subjects:
  pets:
    data: {format: folder, test: photos, classes: classes.txt}
    model: {source: 'net.py:build', weights: net.pt}
    preprocess:
      resize: 256
      crop: 224
      mean: [0.485, 0.456, 0.406]
      std: [0.229, 0.224, 0.225]
---
stages: [failures, rank]
subjects:
  shoes:
    data: {format: folder, test: new, validation: labelled, train: train}
    model: {source: 'net.py:build', weights: net.safetensors}
---
ranking:
  subjects:
    shoes:
      mutants: [mutants/]
---
ranking:
  subjects:
    shoes:
      batches: {week12: incoming/week12}
---
relations:
  use:
  - {name: brightness, factor: 0.6}
  - {name: glow, kind: brightness, factor: 1.3}
  - noise
---
relations:
  use:
  - name: hflip
    expect: {scale: -1}
---
relations:
  use:
  - rotation
  - {name: glare, function: 'mine.py:glare'}
---
review:
  baselines:
    v1: {weights: v1.safetensors}
    rival:
      model: {source: 'rival.py:build', weights: rival.safetensors}
---
stages: [failures, study]
relations: {strength: 3}
---
study:
  extractors:
    mnist:
      model: {source: 'builtin:lenet5'}
    photos:
      model: {source: 'torchvision:vgg16'}
      layer: features
  dimensions: 8
---
relations: {strength: 5}
study:
  budget: {passes: 3000}
---
study:
  augmentation:
    methods: [online, offline]
    draws: 5
    composites: 50
    sources: 1000
---
simulations:
  boiler:
    inputs: {heat: heat.txt}
    outputs: {temp: temp.txt}
    rules: rules.txt
    relations: checks.py
---
simulations:
  short: {table: run.csv, rules: rules.txt}
  named:
    table:
      file: run.csv
      time: time
      inputs: [heat]
      outputs: {temp: temp}
    rules: rules.txt
---
simulations:
  boiler:
    inputs: {demand: demand.txt, level: level.txt}
    simulator:
      command: [boiler.py, '{inputs}', '{outputs}']
      outputs: [temp, burner, alarm]
      timeout: 60
    followups:
      later: {shift: 60}
      fuller:
        scale: {level: 1.2}
        rules: ['followup.out:alarm <= source.out:alarm']
---
validity: {method: auto, false_alarm: 0.0001}
