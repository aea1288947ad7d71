# Figures and the report.
channels:
  - conda-forge
dependencies:
  - python =3.14
  - pip =26.2
  - pip:
      - charset-normalizer==3.5.3
      - formulaic==1.2.2
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - msgspec==0.23.0
      - numpy==2.5.5
      - pandas==3.1.2
      - psutil==7.2.2
      - pyarrow==27.0.0
      - python-calamine==0.12.0
      - pyyaml==6.0.5
      - scipy==1.18.1
      - statsmodels==0.15.0
      - threadpoolctl==3.8.0
      - xlsxwriter==3.3.8
