"""Runs ZebraZoom's centroid tracking. plates.py starts it in ZebraZoom's environment.

Prints its CPU and wall seconds and its peak memory, and saves its positions in pixels. The wells
are specified, and bout detection and output files are disabled.
"""

import contextlib
import io
import json
import resource
import sys
import time

import cv2
import numpy as np
import zebrazoom.code.tracking.customTrackingImplementations  # noqa: F401
from zebrazoom.code.getHyperparameters import getHyperparameters
from zebrazoom.code.tracking import get_tracking_method

video, boxes, output_path = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
wells = [{"topLeftX": x, "topLeftY": y, "lengthX": side, "lengthY": side} for x, y, side in boxes]
config = {
    "nbWells": len(wells),
    "trackTail": 0,
    "nbTailPoints": 1,
    "detectBouts": 0,
    "paramGaussianBlur": 5,
    "minimumHeadPixelValue": 240,
    "maxDepth": 40,
    "chooseWellsToRunTrackingOnWithFirstAndLastFrame": 0,
    "backgroundSubtractionOnWholeImage": 0,
    "backgroundSubtractionOnROIhalfDiameter": 20,
}
cv2.setNumThreads(1)
cpu_s, wall_s = time.process_time(), time.perf_counter()
with contextlib.redirect_stdout(io.StringIO()):
    settings, _ = getHyperparameters(config, "plate", video, [])
    settings["lastFrame"] -= 2
    method = get_tracking_method("fastFishTracking.tracking")
    tracker = method(video, wells, settings)
    method.run.__globals__["extractParameters"] = lambda *_: None
    tracker.run()
print(time.process_time() - cpu_s, time.perf_counter() - wall_s)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
positions = np.array([well[0, :, 0] for well in tracker._trackingDataPerWell]) @ [1, 1j]
np.save(output_path, positions.T + np.array(boxes)[:, :2] @ [1, 1j])
