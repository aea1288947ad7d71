# The peer of influence.py.
channels:
  - conda-forge
dependencies:
  - python =3.15
  - pip
  - pip:
      - pyinform==0.2.0
