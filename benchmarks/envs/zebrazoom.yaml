# The peer of plates.py.
channels:
  - conda-forge
dependencies:
  - python =3.12 # the newest with wheels of ZebraZoom's dependencies
  - pip
  - pip:
      - zebrazoom==1.35.1
