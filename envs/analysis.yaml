# For the rules that run no network. The bounds are those of pyproject.toml.
channels: [conda-forge]
dependencies:
  - python=3.11
  - contourpy>=1.2.1
  - cycler>=0.12
  - deap>=1.4.1
  - faker>=30
  - jinja2>=3.1.5
  - joblib>=1.4
  - matplotlib-base>=3.10
  - mlxtend>=0.23
  - numba>=0.61.2
  - numpy>=2.2.2
  - pandas>=3.0.2
  - pillow>=11
  - psutil>=5.9.4
  - pyarrow>=21
  - pydantic>=2.14
  - pyyaml>=6
  - safetensors>=0.4.3
  - scikit-learn>=1.6
  - scipy>=1.13
  - sympy>=1.13.3
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - xgboost>=3.2
  - z3-solver>=4.13
