# The environment of `mlflow run`: the requirements of pyproject.toml at the versions of
# constraints.txt. A test holds the three together.
name: lupiet-mlflow
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - accelerate==1.16.0
      - ahocorasick-rs==1.0.3
      - datasets==5.2.0
      - fastexcel==0.22.0
      - filelock==4.7.0
      - huggingface-hub==2.9.0
      - jinja2==3.1.6
      - loky==3.7.0
      - matplotlib==3.11.2
      - mlflow==3.19.0
      - numpy==2.4.6
      - optuna==5.1.0
      - pandas==3.1.2
      - platformdirs==4.16.0
      - polars==2.2.0
      - psutil==7.2.2
      - pyarrow==26.0.1
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sqlalchemy==2.1.10
      - threadpoolctl==3.8.0
      - torch==2.13.0
      - transformers==5.27.1
      - typer==0.35.0
      - tzdata==2026.6
