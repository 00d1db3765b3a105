# From this folder:  conda env create -f environment.yml && conda activate longtalk
# The packages are listed in pyproject.toml, and their tested versions in requirements.lock.
name: longtalk
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .
