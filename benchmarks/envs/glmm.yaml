# The peers of glmm.py.
channels:
  - conda-forge
dependencies:
  - python =3.15
  - r-base =4.5
  - r-glmmtmb =1.1.14
  - r-lme4 =2.0
  - pip
  - pip:
      - gpboost==1.8.0
