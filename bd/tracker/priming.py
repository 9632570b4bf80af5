from bd.tracker.base import TrackerBase


class Priming(TrackerBase):
    pass
