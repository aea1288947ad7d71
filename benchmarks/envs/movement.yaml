# The peers of endpoints.py.
channels:
  - conda-forge
dependencies:
  - python =3.13 # the newest with wheels of ethoscopy's dependencies
  - pip
  - pip:
      - ethoscopy==2.0.5
      - movement==0.15.0
      - pyarrow
