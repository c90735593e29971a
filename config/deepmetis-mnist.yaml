# yaml-language-server: $schema=../workflow/schemas/config.schema.json
# DeepMetis's MNIST experiment at full size: thousands of trainings, so use a cluster with GPUs.
# The paper's Tables 3 and 4 become results/mnist/evolve/summary.* and leave_one_out.*.
stages: [evolve]

subjects:
  mnist:
    data: {format: torchvision, name: MNIST, test: test, train: train}
    model: {source: "builtin:deepcrime_cnn"}
    training: {epochs: 12, batch_size: 128, optimizer: adadelta, learning_rate: 1.0}

mutation:
  operators:
    - TCL
    - TRD
    - TUD
    - TAN
    - TCO
    - HLR
    - HNE
    - {name: ACH, layers: [dense]}
    - {name: ARM, layers: [dense]}
    - {name: RAW, layers: [conv1]}
    - {name: WCI, layers: [conv1]}
    - OCH
  search: full
  # The paper lets the same 20 instances guide and judge.
  guides: 20
  judges: 20
  killing: {test: wilcoxon}
  weak: {confidence: 1}

evolve:
  methods: [deepjanus, dlfuzz, deepmetis, seeds, guided]
  runs: 10
  genome: outline
  # As in the paper. It puts training images among the new test inputs.
  pool: train
  pool_size: 60000
  deepmetis: {population: 100, generations: 1000, instances: [5, 1, 10, 20]}
