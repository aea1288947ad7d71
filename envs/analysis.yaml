# Models and tests.
channels:
  - conda-forge
dependencies:
  - python =3.14
  - pip =26.2
  - pip:
      - formulaic==1.2.2
      - hmmlearn==0.3.3
      - llvmlite==0.50.0
      - msgspec==0.23.0
      - numba==0.68.1
      - numpy==2.5.5
      - pandas==3.1.2
      - platformdirs==4.16.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - statsmodels==0.15.0
      - threadpoolctl==3.8.0
