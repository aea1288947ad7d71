# Video and exports.
channels:
  - conda-forge
dependencies:
  - python =3.14
  - pip =26.2
  - pip:
      - av==19.2.0
      - charset-normalizer==3.5.3
      - h5py==3.16.0
      - hdf5plugin==7.1.0
      - llvmlite==0.50.0
      - matplotlib==3.11.2
      - msgspec==0.23.0
      - numba==0.68.1
      - numpy==2.5.5
      - opencv-python-headless==5.1.0.95
      - pandas==3.1.2
      - platformdirs==4.16.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - python-calamine==0.12.0
      - scipy==1.18.1
      - threadpoolctl==3.8.0
      - xlsxwriter==3.3.8
