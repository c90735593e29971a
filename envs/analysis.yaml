# For the rules that run no network.
channels: [conda-forge]
dependencies:
  - python=3.11
  - jinja2
  - matplotlib-base
  - numpy>=2
  - pandas>=2.2
  - pillow>=10.3
  - psutil
  - pyarrow>=17
  - pydantic>=2.8
  - pyyaml
  - scikit-learn>=1.5
  - scipy>=1.13
  - sympy>=1.13
  - tqdm
  - xgboost>=3
  - z3-solver
