import os
import warnings

import matplotlib.pyplot as plt
import pytest

from longtalk import usage
from longtalk.report import Run, figures, names


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Makes a `Run` with some parameters, and undoes what that sets for the whole process."""
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(usage, "listener", None)
    monkeypatch.setattr(names, "given", {})
    monkeypatch.setattr(figures, "chosen_width", None)
    with plt.rc_context(), warnings.catch_warnings():
        yield lambda name="nb", **more: Run(
            name, {"seed": 3, "profile": "t", "out": str(tmp_path), **more}
        )
    plt.close("all")
