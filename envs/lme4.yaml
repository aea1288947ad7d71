# The lme4 engine. Only this environment holds R.
channels:
  - conda-forge
dependencies:
  - python =3.14
  - numpy =2.5.5 # from conda-forge, since rpy2 depends on it
  # pymer4 declares no dependencies, but loads rpy2, these R packages, formulae, great-tables,
  # joblib, polars and scikit-learn.
  - rpy2 =3.6.7
  - r-base =4.5
  - r-boot =1.3
  - r-broom =1.0
  - r-broom.mixed =0.2
  - r-emmeans =2.0
  - r-insight =1.5
  - r-lme4 =2.0
  - r-lmertest =3.2
  - r-parameters =0.29
  - r-performance =0.18
  - r-report =0.6
  - r-tibble =3.3
  - pip =26.2
  - pip:
      - formulae==0.9.0
      - formulaic==1.2.2
      - great-tables==1.3.0
      - joblib==1.6.0
      - msgspec==0.23.0
      - pandas==3.1.2
      - polars==2.2.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pymer4==0.9.2
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - statsmodels==0.15.0
      - threadpoolctl==3.8.0
