import numpy as np

from danioflow.core.preview import Detection, Preview
from danioflow.core.recording import Arena, RecordingInfo
from danioflow.figures.preview import draw_preview


def test_the_preview_names_wells_and_counts_animals():
    wells = (Arena("A1", "circle", 5, 5, 4), Arena("A2", "square", 15, 5, 4))
    info = RecordingInfo("video", ("A1", "A2"), 2, flags={"A2": "empty"})
    preview = Preview(np.zeros((10, 20), np.uint8), wells, (Detection("A1", 4, 5),), info)
    figure = draw_preview(preview)
    texts = {text.get_text() for axes in figure.axes for text in (*axes.texts, axes.title)}
    assert texts == {"A1", "A2 empty", "1 of 2 animals found (circled)"}
