# For the rules that import torch.
channels: [conda-forge]
dependencies:
  - python=3.11
  - contourpy
  - deap
  - jinja2
  - matplotlib-base
  - numba>=0.60
  - numpy>=2
  - pandas>=2.2
  - pillow>=10.3
  - pyarrow>=17
  - pydantic>=2.8
  - pytorch>=2.9
  - pyyaml
  - safetensors
  - scikit-learn>=1.5
  - scipy>=1.13
  - torchvision>=0.24
  - tqdm
  - xgboost>=3
